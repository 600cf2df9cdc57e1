"""Read-only queries: `get`, `logs`, `why`, and the pages of the web UI."""
