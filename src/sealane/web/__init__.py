"""The fleet in a browser: a page on loopback that acts with its user's own credentials."""
