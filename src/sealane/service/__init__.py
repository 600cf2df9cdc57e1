"""The queries and actions that the commands and the web UI share.

Each entry point that reads or writes takes the caller's KubeClient, so it has exactly the caller's
rights. It returns data, raises the errors of `service.errors`, and prints nothing.
"""
