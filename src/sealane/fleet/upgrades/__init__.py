"""Kubernetes upgrades, as lanes of the same planner that moves releases."""
