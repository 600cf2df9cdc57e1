"""What a person's order means: which Rollout, which patch, or which refusal.

Every order ends as a write of ordinary fields, so RBAC is its access control.
"""

from sealane.service.rollouts.actions import (
    Edit,
    Order,
    approve,
    cancel,
    complete_stage,
    pause,
    resume,
    steer,
    undo,
    waive,
)
from sealane.service.rollouts.create import Start, new_rollout, new_upgrade, only_release
from sealane.service.rollouts.errors import Refused
from sealane.service.rollouts.objects import (
    RELEASES,
    ROLLOUTS,
    SEQUENCES,
    is_active,
    is_good,
    is_moving,
    is_upgrade,
    name_of,
    ref_of,
    start_again,
    status_of,
    upgrade_of,
)
from sealane.service.rollouts.pruning import departed, prune
from sealane.service.rollouts.select import Scope, find_namespace, place_of, read_scope, resolve

__all__ = [
    "RELEASES",
    "ROLLOUTS",
    "SEQUENCES",
    "Edit",
    "Order",
    "Refused",
    "Scope",
    "Start",
    "approve",
    "cancel",
    "complete_stage",
    "departed",
    "find_namespace",
    "is_active",
    "is_good",
    "is_moving",
    "is_upgrade",
    "name_of",
    "new_rollout",
    "new_upgrade",
    "only_release",
    "pause",
    "place_of",
    "prune",
    "read_scope",
    "ref_of",
    "resolve",
    "resume",
    "start_again",
    "status_of",
    "steer",
    "undo",
    "upgrade_of",
    "waive",
]
