"""Gauges that are computed from the watch caches at each scrape."""
