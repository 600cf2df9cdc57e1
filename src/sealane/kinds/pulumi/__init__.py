"""The engine behind Stack: it drives the real `pulumi`."""
