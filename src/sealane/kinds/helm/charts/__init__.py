"""Finds, downloads and verifies charts."""
