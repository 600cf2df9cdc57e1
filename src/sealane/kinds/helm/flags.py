"""Translates a release's fields to Helm 4 flags."""

from sealane.clusters.options import ProviderOptions
from sealane.kinds.helm.model import Release

DEFAULT_TIMEOUT = 300

_NO_EFFECT = {
    "disableCRDHooks": "Helm no longer has such hooks",
    "replace": "the name of a failed release is always used again",
    "manifest": "it is an output, which `helm get manifest` shows",
    "resourceNames": "it is an output, which status shows",
}


def timeout(release: Release) -> int:
    return release.timeout or DEFAULT_TIMEOUT


def rendering(release: Release) -> list[str]:
    """Return the flags that change the rendered objects. They are part of the fingerprint."""
    return _enabled({"--no-hooks": release.disable_webhooks, "--skip-crds": release.skip_crds})


def reuses_values(release: Release) -> bool:
    return release.reuse_values and not release.reset_values


def upgrade(
    release: Release, options: ProviderOptions, *, awaits: bool, may_undo: bool
) -> list[str]:
    server_side = options.server_side_apply and not release.force_update
    reuses = reuses_values(release)
    return rendering(release) + _enabled(
        {
            f"--timeout={timeout(release)}s": True,
            f"--history-max={release.max_history}": True,
            f"--description={release.description}": bool(release.description),
            "--wait=watcher": awaits,
            "--wait-for-jobs": awaits and release.wait_for_jobs,
            "--rollback-on-failure": release.atomic and may_undo,
            "--cleanup-on-fail": release.cleanup_on_fail,
            "--create-namespace": release.create_namespace,
            "--disable-openapi-validation": release.disable_openapi_validation,
            "--render-subchart-notes": release.render_subchart_notes,
            # With neither flag and empty values, Helm would reuse the old values.
            "--reuse-values": reuses,
            "--reset-values": not reuses,
            "--force-replace": release.force_update,
            "--server-side=false": not server_side,
            "--server-side=true": server_side and options.patch_force,
            "--force-conflicts": server_side and options.patch_force,
            "--take-ownership": options.upsert_existing_objects,
        }
    )


def uninstall(release: Release, *, awaits: bool) -> list[str]:
    return _enabled(
        {
            f"--timeout={timeout(release)}s": True,
            "--wait=watcher": awaits,
            "--no-hooks": release.disable_webhooks,
        }
    )


def client_variables(options: ProviderOptions) -> dict[str, str]:
    values = {
        "HELM_QPS": options.qps,
        "HELM_BURST_LIMIT": options.qps and options.burst,
        "HELM_PLUGINS": options.helm.plugins_path,
    }
    return {name: str(value) for name, value in values.items() if value}


def without_effect(release: Release, spec_path: str) -> list[str]:
    values = release.dump()
    return [
        f"{spec_path}.{name} has no effect: {why}"
        for name, why in _NO_EFFECT.items()
        if name in values
    ]


def _enabled(flags: dict[str, bool]) -> list[str]:
    return [flag for flag, wanted in flags.items() if wanted]
