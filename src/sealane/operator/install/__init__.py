"""One description of an installation, for `sealane install`, the chart and the kustomize base."""
