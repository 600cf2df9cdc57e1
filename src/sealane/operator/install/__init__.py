"""The Helm chart, from which `sealane install`, deploy/chart and deploy/base all come."""
