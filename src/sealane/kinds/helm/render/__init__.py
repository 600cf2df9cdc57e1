"""Renders a chart with the real `helm`, which is given no way to write to a cluster."""
