"""Flux's sources, and any other kind that publishes a `status.artifact` as they do."""
