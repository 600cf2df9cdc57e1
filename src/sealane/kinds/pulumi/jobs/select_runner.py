"""Decides whether a Stack runs in a Job, and checks the limits that then apply."""

import os
from collections.abc import Mapping
from dataclasses import replace

from sealane.base.errors import TerminalError
from sealane.kinds.pulumi.backend import BACKEND, folder_of
from sealane.kinds.pulumi.jobs.template import container_of, is_persistent, pod_template
from sealane.kinds.pulumi.model import StackSpec
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.kinds.pulumi.unsupported import pod_fields


def in_job(spec: StackSpec, settings: PulumiSettings) -> bool:
    return settings.jobs_only or bool(settings.job_image and pod_fields(spec))


def settings_for(spec: StackSpec, settings: PulumiSettings) -> PulumiSettings:
    """Return the settings for the program. A Job gets none of the operator's environment."""
    return replace(settings, env={}, closed=True) if in_job(spec, settings) else settings


def check_job(spec: StackSpec, settings: PulumiSettings, backend: str) -> None:
    if not settings.job_image:
        raise TerminalError(
            "this operator runs every Stack in a Job, and has no image for that; start it with "
            "--job-image"
        )
    pod = pod_template(spec, settings.job_image, "check", [])
    if (folder := folder_of(backend)) and not is_persistent(pod, os.path.normpath(folder)):
        raise TerminalError(
            "spec.backend: the state would be lost with the Job's pod; use a bucket, or an "
            "absolute folder on a volume that spec.workspaceTemplate.spec.podTemplate mounts"
        )


def check_own_backend(spec: StackSpec, settings: PulumiSettings, env: Mapping[str, str]) -> None:
    """Refuse a backend that the Job would ignore. Using another would duplicate every resource."""
    if env.get(BACKEND):
        return
    container = container_of(pod_template(spec, settings.job_image, "check", []))
    in_pod = any(each["name"] == BACKEND for each in container.get("env") or [])
    if in_pod or settings.env.get(BACKEND):
        whose = "podTemplate" if in_pod else "the operator"
        raise TerminalError(f"spec.backend: a Job takes no {BACKEND} from {whose}; set it here")
