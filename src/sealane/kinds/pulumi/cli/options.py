"""Builds Pulumi's flags from the Stack's fields and its `updateTemplate`."""

import re

from sealane.api.deployable import Run
from sealane.kinds.pulumi import updates
from sealane.kinds.pulumi.model import StackSpec


def targets(spec: StackSpec) -> list[str]:
    return spec.update_template.spec.target or spec.targets


def refreshes(spec: StackSpec) -> bool:
    return _override(spec.update_template.spec.refresh, spec.refresh)


def runs_program(spec: StackSpec) -> bool:
    return _override(spec.update_template.spec.run_program, spec.run_program)


def without_program(spec: StackSpec) -> StackSpec:
    """Return the spec for a destroy that must not run the program."""
    options = spec.update_template.spec.model_copy(update={"run_program": False})
    template = spec.update_template.model_copy(update={"spec": options})
    return spec.model_copy(update={"update_template": template})


def checks_drift(spec: StackSpec) -> bool:
    return refreshes(spec) and spec.expect_no_refresh_changes


def matches_any(target: str, urns: list[str]) -> bool:
    """Whether a target matches. Pulumi rejects one that does not, as after a partial destroy."""
    pattern = re.escape(target).replace(r"\*\*", ".*").replace(r"\*", "[^:]*")
    return any(re.fullmatch(pattern, urn) for urn in urns)


def target_flags(urns: list[str]) -> list[str]:
    return [f"--target={urn}" for urn in urns]


def plan_flags(spec: StackSpec, repair: bool) -> list[str]:
    """Return the flags that determine an update's steps."""
    return [
        *_scope(spec, targets(spec)),
        *(f"--replace={urn}" for urn in spec.update_template.spec.replace),
        *_when(repair or (refreshes(spec) and not checks_drift(spec)), "--refresh"),
    ]


def update_flags(spec: StackSpec, repair: bool = False) -> list[str]:
    """Return the flags that affect an update or a preview. They are part of the fingerprint."""
    template = spec.update_template.spec
    return [
        *plan_flags(spec, repair),
        *_when(template.expect_no_changes and not repair, "--expect-no-changes"),
        *_when(template.continue_on_error and not spec.preview, "--continue-on-error"),
    ]


def destroy_flags(spec: StackSpec, urns: list[str]) -> list[str]:
    return [
        *_scope(spec, urns),
        *_when(runs_program(spec), "--run-program"),
        *_when(spec.update_template.spec.continue_on_error, "--continue-on-error"),
    ]


def common_flags(spec: StackSpec, update: Run | None = None) -> list[str]:
    template = spec.update_template.spec
    message = template.message or (update.revision if update else "")
    return [
        "--exec-kind=auto.local",
        f"--exec-agent={updates.agent(update)}",
        "--suppress-outputs",
        *_when(bool(message), f"--message={message}"),
        *_when(template.parallel > 0, f"--parallel={template.parallel}"),
    ]


def _scope(spec: StackSpec, urns: list[str]) -> list[str]:
    dependents = _override(spec.update_template.spec.target_dependents, spec.target_dependents)
    return [*target_flags(urns), *_when(bool(urns) and dependents, "--target-dependents")]


def _override(template: bool | None, own: bool) -> bool:
    return own if template is None else template


def _when(condition: bool, flag: str) -> list[str]:
    return [flag] if condition else []
