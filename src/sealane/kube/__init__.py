"""The Kubernetes client, discovery, and Kubernetes' YAML dialect."""
