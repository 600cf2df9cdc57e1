"""The web UI: a server on loopback that acts with its user's own credentials."""
