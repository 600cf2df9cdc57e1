"""Commands that inspect and operate objects on a hub."""
