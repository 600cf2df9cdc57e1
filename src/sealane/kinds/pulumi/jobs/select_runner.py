"""Decides whether a Stack runs in a Job, and which limits and ignored fields follow from that."""

import os
from collections.abc import Mapping
from dataclasses import replace

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.kinds.pulumi.backend import BACKEND, folder_of
from sealane.kinds.pulumi.cli import options
from sealane.kinds.pulumi.jobs.template import (
    container_of,
    ignored_overrides,
    is_persistent,
    needs_pod,
    pod_template,
)
from sealane.kinds.pulumi.model import StackSpec
from sealane.kinds.pulumi.settings import PulumiSettings

_WORKSPACE = "workspaceTemplate.spec"
_POD_SETTINGS = (
    *("image", "imagePullPolicy", "securityProfile", "serviceAccountName"),
    *("resources", "podTemplate", "local"),
)
_IGNORED_IN_WORKSPACE = (
    "serviceTemplate",
    "pulumiLogLevel",
    "git",
    "flux",
    "projectInfo",
    "stacks",
)
_IGNORED_IN_UPDATE = ("ttlAfterCompleted", "stackName", "type", "workspaceName")


def in_job(spec: StackSpec, settings: PulumiSettings) -> bool:
    return settings.jobs_only or bool(settings.job_image and pod_fields(spec))


def settings_for(spec: StackSpec, settings: PulumiSettings) -> PulumiSettings:
    """Return the settings for the program. A Job gets none of the operator's environment."""
    if not in_job(spec, settings):
        return settings
    # A Stack with pod settings has a Job under either runner.
    or_process = "" if pod_fields(spec) else settings.or_process
    return replace(settings, env={}, closed=True, or_process=or_process)


def check_job(spec: StackSpec, settings: PulumiSettings, backend: str) -> None:
    if not settings.job_image:
        raise TerminalError(
            "this operator runs every Stack in a Job, and has no image for that; start it with "
            "--job-image"
        )
    if loses_state(pod_template(spec, settings.job_image, "check", []), backend):
        raise TerminalError(
            "spec.backend: the state would be lost with the Job's pod; use a bucket, or an "
            "absolute folder on a volume that spec.workspaceTemplate.spec.podTemplate mounts"
            f"{settings_for(spec, settings).or_process}"
        )


def loses_state(pod: Json, backend: str) -> bool:
    folder = folder_of(backend)
    return bool(folder and not is_persistent(pod, os.path.normpath(folder)))


def check_own_backend(spec: StackSpec, settings: PulumiSettings, env: Mapping[str, str]) -> None:
    """Refuse a backend that the Job would ignore. Using another would duplicate every resource."""
    if env.get(BACKEND):
        return
    container = container_of(pod_template(spec, settings.job_image, "check", []))
    in_pod = any(each["name"] == BACKEND for each in container.get("env") or [])
    if in_pod or settings.env.get(BACKEND):
        whose = "podTemplate" if in_pod else "the operator"
        raise TerminalError(
            f"spec.backend: a Job takes no {BACKEND} from {whose}; set it here"
            f"{settings_for(spec, settings).or_process}"
        )


def unsupported_fields(spec: StackSpec, *, in_job: bool = False) -> str:
    """Name each field that is accepted only for compatibility with upstream, and say why."""
    needs_refresh = spec.expect_no_refresh_changes and not options.refreshes(spec)
    ignored = _ignored_fields(spec)
    if in_job:
        ignored += [f"{_WORKSPACE}.podTemplate.spec.{name}" for name in ignored_overrides(spec)]
        ignored += [f"{_WORKSPACE}.local"] if spec.workspace_template.spec.local else []
    need_a_job = [] if in_job else pod_fields(spec)
    reasons = {
        "not in force, since Pulumi runs in the operator's pod, with its rights": need_a_job,
        "without effect in Sealane": ignored,
        "without effect unless spec.refresh is set": ["expectNoRefreshChanges"] * needs_refresh,
    }
    return "; ".join(
        f"{', '.join(f'spec.{name}' for name in names)}: {why}"
        for why, names in reasons.items()
        if names
    )


def pod_fields(spec: StackSpec) -> list[str]:
    workspace = spec.workspace_template.spec
    return [
        *(["serviceAccountName"] if spec.service_account_name else []),
        *(f"{_WORKSPACE}.{name}" for name in workspace.dump() if name in _POD_SETTINGS),
        *(f"{_WORKSPACE}.env.{each.name}" for each in workspace.env if needs_pod(each)),
    ]


def _ignored_fields(spec: StackSpec) -> list[str]:
    templates = {
        "workspaceTemplate": (spec.workspace_template.dump(), _IGNORED_IN_WORKSPACE),
        "updateTemplate": (spec.update_template.dump(), _IGNORED_IN_UPDATE),
    }
    fields = []
    for name, (given, ignored) in templates.items():
        fields += [f"{name}.{part}" for part in ("metadata", "status") if given.get(part)]
        fields += [f"{name}.spec.{field}" for field in given.get("spec", {}) if field in ignored]
    return fields
