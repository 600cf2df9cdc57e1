"""Notifications to Slack and to a generic webhook."""
