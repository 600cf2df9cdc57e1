"""What the operator's administrator decides for all Stacks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class PulumiSettings:
    cache_dir: Path
    state_dir: Path | None
    """A lasting home for relative `file://` backends, if this operator has one."""
    workers: int
    env: Mapping[str, str] = field(repr=False)
    """The operator's own environment, which programs inherit."""
    cross_namespace_secrets: bool = False
    namespace: str = ""
    """The operator's own, when it runs in a pod."""
    job_image: str = ""
    """An image with Sealane in it. Without one, no Stack runs in a Job."""
    jobs_only: bool = False
    closed: bool = False
    """Nothing may be read from the operator's environment or disk."""
