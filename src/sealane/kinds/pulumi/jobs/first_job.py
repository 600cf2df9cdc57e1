"""Moves a Stack from the operator's pod into Jobs.

A Job has none of the operator's variables, files or cloud identity, and nothing shows which of them
a program uses. So until a Stack has succeeded in a Job, it may see another backend, or want other
resources, than it did before.
"""

from collections.abc import Iterator

from pydantic import ValidationError

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.kinds.pulumi.jobs.confinement import node_access
from sealane.kinds.pulumi.jobs.select_runner import loses_state, pod_fields
from sealane.kinds.pulumi.jobs.template import pod_template
from sealane.kinds.pulumi.model import StackSpec, StackStatus
from sealane.kinds.pulumi.source import Context, is_local
from sealane.reconciler.fingerprint import Fingerprints


def has_moved(status: StackStatus) -> bool:
    """Whether the Stack has been applied, but not yet from a Job."""
    upstream = status.last_update and status.last_update.last_successful_commit
    return bool(status.last_applied_revision or upstream) and not status.ran_in_job


def as_applied(ctx: Context, fingerprints: Fingerprints, content: Json) -> Json:
    """Return the fingerprint's inputs, without the pod if the same inputs were applied with none.

    So a change of the operator's runner starts no run. A pod that the Stack asks for still does.
    """
    status, owner = ctx.status, "/".join((*ctx.key, "Apply"))
    if "pod" not in content or not status.applied:
        return content
    if status.applied.fingerprint == fingerprints.of(owner, content):
        status.ran_in_job |= status.run_count > 0  # An adopted Stack has had no run of ours.
        return content
    without = {name: value for name, value in content.items() if name != "pod"}
    same = status.applied.fingerprint == fingerprints.of(owner, without)
    return without if same and not pod_fields(ctx.spec) else content


def failure_hint(ctx: Context, or_process: str) -> str:
    """Return what to add to Pulumi's error, if the lack of the operator's pod may be the cause."""
    if ctx.status.ran_in_job or pod_fields(ctx.spec):
        return ""
    return (
        "This ran in a Job, with none of the operator's variables, files or cloud identity. If the "
        f"Stack needs them, give it its own by spec.envRefs or spec.serviceAccountName{or_process}"
    )


def warning(obj: Json) -> str:
    """Say what a stored Stack needs before it can run in a Job, as far as the object shows."""
    try:
        spec = StackSpec.model_validate(obj.get("spec") or {})
        status = StackStatus.model_validate(obj.get("status") or {})
        refused = list(_refusals(spec, status))
    except (ValidationError, TerminalError):
        return ""  # It runs under neither runner, and its own status says why.
    if refused:
        return f"refused, for {' and '.join(refused)}"
    if has_moved(status) and not pod_fields(spec):
        return "may rely on the operator's variables, default backend, token or cloud identity"
    return ""


def _refusals(spec: StackSpec, status: StackStatus) -> Iterator[str]:
    references = spec.model_dump(include={"env_refs", "secrets_ref", "git_auth"})
    if _reads_operator(references):
        yield "an Env or FS reference"
    if is_local(spec):
        yield "a repository on the operator's disk"
    pod = pod_template(spec, "image", "check", [])
    if loses_state(pod, spec.backend or (status.target.backend if status.target else "")):
        yield "a file:// backend on the operator's disk"
    if node_access(pod):
        yield "access to the node, unless the operator has --allow-privileged-jobs"


def _reads_operator(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    return value.get("type") in ("Env", "FS") or any(map(_reads_operator, value.values()))
