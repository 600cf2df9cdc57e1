"""Flux's sources, and any other kind that offers a `status.artifact` as they do."""
