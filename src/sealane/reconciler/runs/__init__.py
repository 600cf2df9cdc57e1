"""A run, from the queue for a worker to its log and its result."""
