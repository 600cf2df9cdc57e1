"""Stands in for kubelets, a volume provisioner and a load balancer. No container runs."""
