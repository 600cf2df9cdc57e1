"""A typed model for each kind. Nothing here does I/O."""
