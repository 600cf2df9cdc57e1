"""The `sealane` command."""
