"""Drives the `pulumi` program: its working copy, its calls, and what they report."""
