"""Git repositories as snapshots. Nothing here knows of Kubernetes."""
