"""Talks to the CloudFormation API, and parses its responses."""
