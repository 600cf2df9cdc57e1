"""ManifestSet, which renders manifests and hands them to the applier."""
