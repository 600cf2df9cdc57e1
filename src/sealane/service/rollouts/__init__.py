"""Queries and actions on Rollouts. Each action writes ordinary fields, so RBAC controls it."""
