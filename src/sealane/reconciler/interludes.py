"""What an object says at the steps around a run.

A rollout reads these: only the message tells such a step from a wait for health.
"""

PLANNING = "planning"
PLANNING_AGAIN = "planning again, to apply what was approved"
STOPPING_A_CHECK = "waiting for a check to stop"
QUEUED = "queued for a free worker"
QUEUED_BEHIND = "queued behind a run on the same target"
READING_OUTPUTS = "reading its outputs"

ALL = frozenset(
    {PLANNING, PLANNING_AGAIN, STOPPING_A_CHECK, QUEUED, QUEUED_BEHIND, READING_OUTPUTS}
)
