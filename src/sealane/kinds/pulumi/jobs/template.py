"""Builds a Job's pod from the Stack's `workspaceTemplate`. It does no I/O."""

from pathlib import PurePosixPath
from typing import Any

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.kinds.pulumi.model import StackSpec
from sealane.kinds.pulumi.model.templates import EnvVar

CONTAINER = "pulumi"
RUN_LABEL = "sealane.dev/run"
GRACE_SECONDS = 300
_FIELD = "spec.workspaceTemplate.spec"
_REQUEST, _WORK, _RUNNER = "/sealane/order", "/sealane/work", "/sealane/runner"
_SEALANE_USER, _PULUMI_USER = 65532, 1000  # Pulumi's `-nonroot` images use 1000.
_UPSTREAM_CONTAINERS = ("bootstrap", "fetch")
_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "imagePullSecrets"), "name"),
    "volumeMounts": "mountPath",
}


def account_of(spec: StackSpec) -> str:
    own = spec.workspace_template.spec.service_account_name
    return own or spec.service_account_name or "default"


def needs_pod(variable: EnvVar) -> bool:
    source = variable.value_from
    if source is None or source.secret_key_ref or source.config_map_key_ref:
        return False
    ours = ("metadata.name", "metadata.namespace")
    return not (source.field_ref and source.field_ref.field_path in ours)


def pod_template(spec: StackSpec, job_image: str, job: str, secrets: list[str]) -> Json:
    """Apply `podTemplate`, then restore the fields that start the runner and identify its pod."""
    workspace = spec.workspace_template.spec
    if workspace.security_profile not in ("", "restricted", "baseline"):
        raise TerminalError(f"{_FIELD}.securityProfile: use restricted or baseline")
    base = _base(spec, job_image, secrets)
    command = base["spec"]["containers"][0]["command"]
    fixed = {
        "metadata": {"labels": {RUN_LABEL: job}},
        "spec": {
            "restartPolicy": "Never",
            "hostname": job,
            "containers": [{"name": CONTAINER, "command": command, "args": None}],
        },
    }
    try:
        pod: Json = merge(merge(base, workspace.pod_template or {}), fixed)
        others = [c for c in pod["spec"].get("initContainers", []) if not _is_upstream_only(c)]
        pod["spec"]["initContainers"] = others
        if container_of(pod).get("image") != job_image:
            _add_runner_container(pod, job_image)
    except (TypeError, KeyError, AttributeError):
        raise TerminalError(
            f"{_FIELD}.podTemplate: give `metadata` and `spec` as a pod has them, with a name on "
            "each container, variable and volume"
        ) from None
    return pod


def container_of(pod: Json) -> Json:
    main: Json = next(each for each in pod["spec"]["containers"] if each["name"] == CONTAINER)
    return main


def is_persistent(pod: Json, folder: str) -> bool:
    """Whether the folder is on a volume that outlives the pod."""
    mounts = container_of(pod).get("volumeMounts") or []
    above = [m for m in mounts if PurePosixPath(folder).is_relative_to(str(m["mountPath"]))]
    nearest = max(above, key=lambda mount: len(mount["mountPath"]))["name"] if above else None
    volumes = (each for each in pod["spec"].get("volumes") or [] if each["name"] == nearest)
    # Kubernetes makes an emptyDir of a volume that names no source.
    return any(each.keys() - {"name", "emptyDir", "ephemeral", "gitRepo"} for each in volumes)


def ignored_overrides(spec: StackSpec) -> list[str]:
    """Return the parts of `podTemplate` that have no effect."""
    patch = (spec.workspace_template.spec.pod_template or {}).get("spec") or {}
    main = [each for each in patch.get("containers") or [] if each["name"] == CONTAINER]
    inits = filter(_is_upstream_only, patch.get("initContainers") or [])
    return [
        *(name for name in ("restartPolicy", "hostname") if name in patch),
        *(f"containers.{CONTAINER}.{f}" for c in main for f in ("command", "args") if f in c),
        *(f"initContainers.{each['name']}" for each in inits),
    ]


def merge(base: Any, patch: Any, field: str = "") -> Any:
    """Apply a strategic merge patch. It knows merge keys only for the lists that our pod uses."""
    if isinstance(patch, dict):
        kept = base if isinstance(base, dict) and patch.get("$patch") != "replace" else {}
        merged = kept | {name: merge(kept.get(name), value, name) for name, value in patch.items()}
        return {k: v for k, v in merged.items() if v is not None and not k.startswith("$")}
    if not (key := _MERGE_KEYS.get(field)) or patch is None:
        return patch
    entries = {each[key]: each for each in base or []}
    for each in patch:
        if each.get("$patch") == "delete":
            entries.pop(each[key], None)
        else:
            # A volume or a variable has a single source, so replace the entry instead of merging.
            old = None if field in ("volumes", "env") else entries.get(each[key])
            entries[each[key]] = merge(old, each)
    return list(entries.values())


def _base(spec: StackSpec, job_image: str, secrets: list[str]) -> Json:
    workspace = spec.workspace_template.spec
    restricted = workspace.security_profile != "baseline"
    folders = {"sealane-work": _WORK, "tmp": "/tmp", "share": "/share"}
    container = {
        "name": CONTAINER,
        "image": workspace.image or job_image,
        "imagePullPolicy": workspace.image_pull_policy or None,
        "command": ["sealane", "job", "run", _REQUEST, _WORK],
        "env": [each.dump() for each in workspace.env if needs_pod(each)],
        "resources": workspace.resources,
        "securityContext": _restricted_context(read_only=not workspace.image)
        if restricted
        else None,
        "volumeMounts": [
            {"name": "sealane-order", "mountPath": _REQUEST, "readOnly": True},
            *({"name": name, "mountPath": path} for name, path in folders.items()),
        ],
    }
    id = _SEALANE_USER if workspace.image in ("", job_image) else _PULUMI_USER
    user = {"runAsNonRoot": True, "runAsUser": id, "runAsGroup": id}
    sources = [{"secret": {"name": name}} for name in secrets]
    pod = {
        "metadata": {"annotations": {"kubectl.kubernetes.io/default-container": CONTAINER}},
        "spec": {
            "serviceAccountName": account_of(spec),
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "securityContext": {
                "seccompProfile": {"type": "RuntimeDefault"},
                **(user if restricted else {}),
            },
            "containers": [container],
            "volumes": [
                {"name": "sealane-order", "projected": {"sources": sources}},
                *({"name": name, "emptyDir": {}} for name in folders),
            ],
        },
    }
    return dict(merge({}, pod))


def _restricted_context(*, read_only: bool) -> Json:
    return {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": read_only,
    }


def _add_runner_container(pod: Json, job_image: str) -> None:
    """Add an init container that copies Sealane into a volume, since the user's image lacks it."""
    main, mount = container_of(pod), {"name": "sealane-runner", "mountPath": _RUNNER}
    copier = {
        "name": "sealane",
        "image": job_image,
        "command": ["sealane", "job", "copy", _RUNNER],
        "resources": main.get("resources") or {},
        "securityContext": _restricted_context(read_only=True),
        "volumeMounts": [mount],
    }
    pod["spec"]["initContainers"] = merge([copier], pod["spec"]["initContainers"], "initContainers")
    pod["spec"]["volumes"].append({"name": mount["name"], "emptyDir": {}})
    main["volumeMounts"].append(mount | {"readOnly": True})
    main["command"] = [f"{_RUNNER}/sealane", *main["command"][1:]]


def _is_upstream_only(container: Json) -> bool:
    """Whether this entry patches a container that exists only in upstream's pods."""
    return container["name"] in _UPSTREAM_CONTAINERS and "image" not in container
