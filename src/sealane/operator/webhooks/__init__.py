"""Receives push events from git hosts."""
