"""The engine behind ManifestSet: it applies manifests through the Kubernetes API."""
