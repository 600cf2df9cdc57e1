"""The Stack kind, which deploys by running the `pulumi` CLI."""
