"""Resolves provider options: the deployable's, then the Cluster's, the variable, the default."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError
from pydantic.alias_generators import to_snake

from sealane.api.model import Json
from sealane.api.provider import HelmReleaseSettings, Provider
from sealane.base.errors import TerminalError

_PREFIX = "PULUMI_K8S_"
_HELM_PATHS = ("pluginsPath", "registryConfigPath", "repositoryCache", "repositoryConfigPath")
# The default of each, when only the other is set.
_QPS, _BURST = 50.0, 120


@dataclass(frozen=True)
class ProviderOptions:
    namespace: str = ""
    cluster_identifier: str = ""
    server_side_apply: bool = True
    patch_force: bool = False
    upsert_existing_objects: bool = False
    config_map_mutable: bool = True
    secret_mutable: bool = True
    delete_unreachable: bool = False
    skip_update_unreachable: bool = False
    render_directory: str = ""
    always_render: bool = False
    suppress_deprecation_warnings: bool = False
    suppress_helm_hook_warnings: bool = False
    qps: float = 0
    """0 is no limit."""
    burst: int = _BURST
    timeout: int = 0
    """Seconds for one request. 0 leaves the client's own limit."""
    helm: HelmReleaseSettings = field(default_factory=lambda: HelmReleaseSettings(driver="secret"))
    kubeconfig: str = field(default="", repr=False)
    context: str = ""
    cluster: str = ""


def untrusted(what: str, fix: str) -> TerminalError:
    return TerminalError(f"{what}; {fix}, or start the operator with --trust-authors")


def is_path(kubeconfig: str) -> bool:
    """Decide from the text alone, so that no author learns which of the operator's files exist."""
    text = kubeconfig.strip()
    return bool(text) and "\n" not in text and not text.startswith("{")


def resolve(*providers: Provider, env: Mapping[str, str], trust_authors: bool) -> ProviderOptions:
    """Merge the providers. An earlier one overrides a later one."""
    given: Json = {}
    for provider in reversed(providers):
        for name, value in provider.dump().items():
            given[name] = given.get(name, {}) | value if isinstance(value, dict) else value
    if not trust_authors:
        _refuse_local_access(given)

    def switch(name: str, default: bool = False) -> bool:
        text = env.get(_PREFIX + to_snake(name).upper().replace("CONFIG_MAP", "CONFIGMAP"))
        return bool(given.get(name, text == "true" if text else default))

    limits = given.get("kubeClientSettings", {})
    qps, burst = _limit(limits, "qps", env, float), _limit(limits, "burst", env, int)
    options = ProviderOptions(
        namespace=given.get("namespace", ""),
        cluster_identifier=given.get("clusterIdentifier", ""),
        server_side_apply=switch("enableServerSideApply", True),
        patch_force=switch("enablePatchForce"),
        upsert_existing_objects=switch("upsertExistingObjects"),
        config_map_mutable=switch("enableConfigMapMutable", True),
        secret_mutable=switch("enableSecretMutable", True),
        delete_unreachable=switch("deleteUnreachable"),
        skip_update_unreachable=switch("skipUpdateUnreachable"),
        render_directory=given.get("renderYamlToDirectory", ""),
        always_render=given.get("alwaysRender", False),
        suppress_deprecation_warnings=switch("suppressDeprecationWarnings"),
        suppress_helm_hook_warnings=switch("suppressHelmHookWarnings"),
        qps=(_QPS if burst else 0) if qps is None else qps,
        burst=burst or _BURST,
        timeout=_limit(limits, "timeout", env, int) or 0,
        helm=_helm(given.get("helmReleaseSettings", {}), env),
        kubeconfig=given.get("kubeconfig", ""),
        context=given.get("context", ""),
        cluster=given.get("cluster", ""),
    )
    _refuse_contradictions(options)
    return options


def _limit(given: Json, name: str, env: Mapping[str, str], parse: type) -> Any:
    variable = f"{_PREFIX}CLIENT_{name.upper()}"
    if name in given or not env.get(variable):
        return given.get(name)
    try:
        if 0 <= (value := parse(env[variable])) < math.inf:
            return value
    except ValueError:
        pass
    kind = "a whole number" if parse is int else "a number"
    raise TerminalError(f"the operator's {variable} must be {kind}, 0 or more; correct or unset it")


def _helm(given: Json, env: Mapping[str, str]) -> HelmReleaseSettings:
    variables = {
        name: value
        for name in ("driver", *_HELM_PATHS)
        if (value := env.get(f"{_PREFIX}HELM_{to_snake(name).upper()}"))
    }
    try:
        return HelmReleaseSettings.model_validate({"driver": "secret"} | variables | given)
    except ValidationError:
        raise TerminalError(
            f"the operator's {_PREFIX}HELM_DRIVER must be secret, configmap, memory or sql"
        ) from None


def _refuse_local_access(given: Json) -> None:
    if given.get("renderYamlToDirectory"):
        raise untrusted("provider.renderYamlToDirectory writes to the operator's disk", "remove it")
    if is_path(given.get("kubeconfig", "")):
        raise untrusted(
            "provider.kubeconfig is taken for a path on the operator's disk",
            "put the kubeconfig in a Secret that a Cluster names",
        )
    for name in _HELM_PATHS:
        if given.get("helmReleaseSettings", {}).get(name):
            what = f"provider.helmReleaseSettings.{name} reads the operator's disk"
            raise untrusted(what, "remove it")


def _refuse_contradictions(options: ProviderOptions) -> None:
    for name in ("kubeconfig", "context", "cluster"):
        if options.render_directory and getattr(options, name):
            raise TerminalError(
                f"provider.renderYamlToDirectory cannot go with provider.{name}; remove one"
            )
    if options.always_render and not options.render_directory:
        raise TerminalError(
            "provider.alwaysRender needs provider.renderYamlToDirectory; set that, or remove it"
        )
    if options.upsert_existing_objects and not options.server_side_apply:
        raise TerminalError(
            "provider.upsertExistingObjects needs provider.enableServerSideApply; "
            "turn that on, or this off"
        )
    if not re.fullmatch(r"([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?", options.namespace):
        raise TerminalError(
            f"provider.namespace: {options.namespace[:80]!r} is not a namespace's name; "
            "use at most 63 lower-case letters, digits and hyphens"
        )
