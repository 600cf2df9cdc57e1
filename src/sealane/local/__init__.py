"""The embedded control plane, for running with no cluster at hand."""
