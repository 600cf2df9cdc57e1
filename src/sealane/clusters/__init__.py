"""Clusters to write to: connections, inventories, ownership and health."""
