"""Kubernetes version upgrades. They go through the same planner as releases."""
