"""Renders a source to documents: plain files, kustomize, sops and variable substitution."""
