"""Helm's release records: where they are stored, what they hold and who owns them."""
