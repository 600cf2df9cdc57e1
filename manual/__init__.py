"""Writes docs/reference/ from the product's own models, commands and metrics."""
