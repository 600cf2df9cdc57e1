"""Watch caches, work queues and events: what every controller stands on."""
