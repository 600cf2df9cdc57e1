"""Errors, time, child processes, redaction, logs and metrics."""
