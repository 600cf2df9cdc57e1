"""Reconciles every kind of deployable in the same way, through its adapter and its engine."""
