"""Clusters in order: sequences, releases and their rollouts."""
