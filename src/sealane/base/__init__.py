"""Utilities with no knowledge of Kubernetes: errors, time, processes, HTTP, logs and metrics."""
