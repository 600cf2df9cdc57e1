"""Sealane keeps infrastructure in step with git, and moves changes across a fleet in stages."""

__version__ = "0.1.0"
