"""Hooks: objects that are written at a point in a run, and waited for, but not kept applied.

A kind turns its annotations into `Hook`s. `runner.HookRunner` runs them, and records its progress
in `status.attempt`, so that a run that is repeated after a restart runs no Job twice.
"""

from sealane.apply.hooks.attempt import begin, resumed
from sealane.apply.hooks.hook import Hook

__all__ = ["Hook", "begin", "resumed"]
