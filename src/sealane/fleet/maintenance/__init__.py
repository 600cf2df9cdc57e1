"""Maintenance windows and exclusions."""
