"""Gauges that are computed from the caches at each scrape, so no series outlives its object."""
