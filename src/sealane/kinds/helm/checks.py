"""Checks a release's fields, and says where the release is."""

import re
import shlex
from collections.abc import Iterator

from sealane.base.errors import TerminalError
from sealane.clusters.connections import Target
from sealane.clusters.inventory import same_target, written
from sealane.clusters.options import ProviderOptions
from sealane.kinds.helm.inputs import Context
from sealane.kinds.helm.model import ChartReleaseStatus, Release, ReleaseTarget
from sealane.kinds.helm.release.storage import DRIVERS

_RELEASE_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?")
_NAMESPACE = re.compile(r"([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?")
_NO_EFFECT = {
    "disableCRDHooks": "Helm no longer has such hooks",
    "replace": "the name of a failed release is always used again",
    "manifest": "it is an output, which `helm get manifest` shows",
    "resourceNames": "it is an output, which status shows",
}


def validate(release: Release, spec_path: str) -> None:
    namespaces = {"namespace": release.namespace, "storageNamespace": release.storage_namespace}
    for field, name in namespaces.items():
        if not _NAMESPACE.fullmatch(name):
            raise TerminalError(
                f"{spec_path}.{field}: give at most 63 lower-case letters, digits and hyphens"
            )
    if release.skip_crds and release.crds == "Create":
        raise TerminalError(f"{spec_path}.crds: Create contradicts skipCrds; remove one")
    try:
        if release.postrender and not shlex.split(release.postrender):
            raise TerminalError(f"{spec_path}.postrender: is blank; give a command, or remove it")
    except ValueError:
        raise TerminalError(f"{spec_path}.postrender: a quote or an escape is left open") from None


def without_effect(release: Release, spec_path: str) -> Iterator[str]:
    values = release.dump()
    for name, why in _NO_EFFECT.items():
        if name in values:
            yield f"{spec_path}.{name} has no effect: {why}"
    if release.test and release.disable_webhooks:
        yield f"{spec_path}.test has no effect: tests are hooks, and disableWebhooks is set"


def release_target(
    ctx: Context, release: Release, options: ProviderOptions, target: Target | None, spec_path: str
) -> ReleaseTarget:
    name, driver = release.name or ctx.key.name, options.helm.driver or "secret"
    if not _RELEASE_NAME.fullmatch(name):
        raise TerminalError(
            f"{spec_path}.name: give at most 53 lower-case letters, digits and hyphens"
        )
    if driver not in DRIVERS:
        raise TerminalError(
            f"provider.helmReleaseSettings.driver: {driver} is not supported, since Sealane writes "
            "Helm's records to the cluster; use secret or configmap"
        )
    namespace = release.namespace or options.namespace or ctx.key.namespace
    wanted = ReleaseTarget(
        **(dict(target.record) if target else {"directory": options.render_directory}),
        release=name,
        namespace=namespace,
        driver=driver,
        storage_namespace=""
        if release.storage_namespace == namespace
        else release.storage_namespace,
    )
    if ctx.status.target and may_exist(ctx.status):
        _refuse_move(ctx.status.target, wanted, spec_path)
    return wanted


def may_exist(status: ChartReleaseStatus) -> bool:
    """Return whether a run may have written a record or an object."""
    lost = status.last_run and status.last_run.result == "Lost"
    return bool(status.revision or written(status.inventory) or lost)


def _refuse_move(recorded: ReleaseTarget, wanted: ReleaseTarget, spec_path: str) -> None:
    """Refuse to move a release. Helm cannot, and uninstalling it would delete its data."""
    changes = {
        f"{spec_path}.name": recorded.release != wanted.release,
        f"{spec_path}.namespace": recorded.namespace != wanted.namespace,
        f"{spec_path}.storageNamespace": recorded.storage_namespace != wanted.storage_namespace,
        "provider.helmReleaseSettings.driver": recorded.driver != wanted.driver,
        "provider.renderYamlToDirectory": recorded.directory != wanted.directory,
        # A Cluster of the same name with a new identity was rebuilt, and gets a fresh install.
        "spec.clusterRef": not same_target(recorded, wanted) and recorded.cluster != wanted.cluster,
    }
    if field := next((name for name, changed in changes.items() if changed), None):
        raise TerminalError(
            f"{field}: the release {recorded.namespace}/{recorded.release} cannot move; put the "
            "old value back, or create another object and delete this one"
        )
