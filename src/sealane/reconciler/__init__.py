"""The one lifecycle of every deployable, and the protocol that engines fit."""
