"""The operator's flags and settings for Stacks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from sealane.reconciler.adapter import Flag

if TYPE_CHECKING:
    from sealane.reconciler.engine_deps import EngineSettings

FLAGS = WORKERS, RUNNER, JOB_IMAGE = (
    Flag(
        "--stack-workers",
        "How many Stacks may run at once.",
        default=10,
        variable="MAX_CONCURRENT_RECONCILES",
        minimum=1,
    ),
    Flag(
        "--runner",
        "Run Pulumi as the operator's child process, or in a Job for each operation.",
        default="process",
        choices=("process", "job"),
    ),
    Flag(
        "--job-image",
        "The image of a Stack's Job, unless it names one.",
        variable="SEALANE_JOB_IMAGE",
    ),
)


@dataclass(frozen=True)
class PulumiSettings:
    cache_dir: Path
    state_dir: Path | None
    """A durable directory for relative `file://` backends, if this operator has one."""
    workers: int
    env: Mapping[str, str] = field(repr=False)
    """The operator's own environment, which programs inherit."""
    cross_namespace_secrets: bool = False
    namespace: str = ""
    """The operator's namespace, when it runs in a pod."""
    job_image: str = ""
    """An image with Sealane in it. Without one, no Stack runs in a Job."""
    jobs_only: bool = False
    closed: bool = False
    """A Stack may read nothing from the operator's environment or disk."""

    @classmethod
    def of(cls, operator: "EngineSettings", pod_namespace: str) -> Self:
        return cls(
            cache_dir=operator.cache_dir.absolute() / "pulumi",
            state_dir=operator.state_dir,
            workers=operator.flag(WORKERS),
            env=operator.env,
            cross_namespace_secrets=operator.cross_namespace_secrets,
            namespace=pod_namespace,
            job_image=operator.flag(JOB_IMAGE) or "",
            # A program that runs as the operator's child could read its environment and disk.
            jobs_only=operator.flag(RUNNER) == "job" or operator.isolate_tenants,
            closed=operator.isolate_tenants,
        )
