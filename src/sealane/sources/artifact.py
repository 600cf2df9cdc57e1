"""The files of one revision of a source, and digests of what is read from them."""

import hashlib
import json
from dataclasses import dataclass

from sealane.sources.snapshot import Snapshot


@dataclass(frozen=True)
class Artifact:
    revision: str
    """The revision as the deployable's status shows it."""
    snapshot: Snapshot
    origin: str
    """Identifies the source, for all deployables that follow it. Empty for a pinned revision."""
    kept_as: str = ""
    """For a revision that a FleetRelease has pinned: identifies its copy in the hub."""


def digest_of(content: object) -> str:
    """Hashes a JSON value. The hash has no key, so never pass a secret."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
