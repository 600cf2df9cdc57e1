"""Runs a stage's health checks."""
