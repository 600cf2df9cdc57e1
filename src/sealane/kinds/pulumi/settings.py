"""The operator's flags and settings for Stacks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from sealane.reconciler.adapter import Flag

if TYPE_CHECKING:
    from sealane.reconciler.engine_deps import EngineSettings

FLAGS = WORKERS, RUNNER, JOB_IMAGE, PRIVILEGED_JOBS = (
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
    Flag(
        "--allow-privileged-jobs",
        "A namespace, or a glob, whose Stacks may reach into their node, as by a hostPath.",
        default=(),
        metavar="NAMESPACE",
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
    confines_pods: bool = False
    """A Job may not reach into its node, or run as the operator's account."""
    privileged_namespaces: tuple[str, ...] = ()
    """Globs for the namespaces whose Jobs may reach into their node all the same."""
    account: str = ""
    """The operator's service account, if its installation names it."""
    or_process: str = ""
    """Ends a message about a Job's limits, if `--runner=process` would lift them."""

    @classmethod
    def of(cls, operator: "EngineSettings", pod_namespace: str) -> Self:
        chose_jobs = operator.flag(RUNNER) == "job" and not operator.isolate_tenants
        closed = operator.isolate_tenants or (chose_jobs and not operator.trust_authors)
        return cls(
            cache_dir=operator.cache_dir.absolute() / "pulumi",
            state_dir=operator.state_dir,
            workers=operator.flag(WORKERS),
            env=operator.env,
            cross_namespace_secrets=operator.cross_namespace_secrets,
            namespace=pod_namespace,
            job_image=operator.flag(JOB_IMAGE) or "",
            # A program that runs as the operator's child could read its environment and disk.
            jobs_only=chose_jobs or operator.isolate_tenants,
            closed=closed,
            confines_pods=closed,
            privileged_namespaces=tuple(operator.flag(PRIVILEGED_JOBS)),
            account=operator.env.get("SEALANE_SERVICE_ACCOUNT", ""),
            or_process=", or run the operator with --runner=process" if chose_jobs else "",
        )
