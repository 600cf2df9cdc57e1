"""Refuses a pod through which a Stack's author could reach the operator's credentials."""

from fnmatch import fnmatchcase
from typing import Any

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.kinds.pulumi.jobs.template import pod_template
from sealane.kinds.pulumi.model import StackSpec
from sealane.kinds.pulumi.settings import PulumiSettings

# What Pod Security's `baseline` profile lets a container add.
_BASELINE_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
    *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}


def check_pod(spec: StackSpec, namespace: str, settings: PulumiSettings) -> None:
    """A namespace admits any pod by default, and the operator's own pod may be on the same node."""
    if not settings.confines_pods:
        return
    pod = pod_template(spec, settings.job_image, "check", [])
    account = pod["spec"].get("serviceAccountName") or pod["spec"].get("serviceAccount")
    if (namespace, account or "default") == (settings.namespace, settings.account):
        raise TerminalError(
            f"spec.serviceAccountName: {settings.account} is the operator's own; name another"
        )
    allowed = any(fnmatchcase(namespace, glob) for glob in settings.privileged_namespaces)
    if not allowed and (fields := node_access(pod)):
        raise TerminalError(
            f"spec.workspaceTemplate.spec.podTemplate: {', '.join(fields)} would give the Job "
            "access to its node; remove that, or run the operator with "
            f"--allow-privileged-jobs={namespace}"
        )


def node_access(pod: Json) -> list[str]:
    """Name the settings that open the node's files, processes or network to the pod."""
    spec = pod["spec"]
    found = [name for name in ("hostPID", "hostIPC", "hostNetwork") if spec.get(name)]
    found += ["hostPath" for volume in spec.get("volumes", ()) if "hostPath" in volume]
    for container in (*spec["initContainers"], *spec["containers"]):
        context = _mapping(container.get("securityContext"))
        added = _mapping(context.get("capabilities")).get("add") or []
        if not isinstance(added, list) or set(map(str, added)) - _BASELINE_CAPABILITIES:
            found.append("capabilities.add")
        if context.get("privileged"):
            found.append("privileged")
        if context.get("procMount", "Default") != "Default":
            found.append("procMount")
    return list(dict.fromkeys(found))


def _mapping(value: Any) -> Json:
    """The API server refuses a value of another type, when the Job is created."""
    return value if isinstance(value, dict) else {}
