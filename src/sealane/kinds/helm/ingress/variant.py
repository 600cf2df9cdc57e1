"""IngressController: the Helm engine's variant for the ingress-nginx chart."""

from dataclasses import replace

from sealane.api.model import Json
from sealane.clusters.health import HealthWatches
from sealane.clusters.inventory import unpack
from sealane.clusters.readiness_watch import Scope
from sealane.kinds.helm.ingress.checks import notices, validate
from sealane.kinds.helm.ingress.model import IngressControllerSpec, IngressControllerStatus
from sealane.kinds.helm.ingress.values import CHART, chart_values, get, ingress_class
from sealane.kinds.helm.inputs import Context, FinalValues, RunSpec, Variant
from sealane.kinds.helm.model import Release, SecretKeyRef
from sealane.kinds.helm.values import at_path, merge
from sealane.kube.readiness import Readiness
from sealane.kube.resources import SECRETS
from sealane.runtime.manager import Manager

REPOSITORY = "https://kubernetes.github.io/ingress-nginx"
VERSION = "4.15.1"

_DH_PARAM, _LICENCE = "dhParam", "controller.maxmindLicenseKey"
_CONTROLLERS = "app.kubernetes.io/component=controller"


def with_defaults(spec: IngressControllerSpec) -> Release:
    """Fill in the chart, repository and version. The version also applies to a mirror."""
    release, repository = spec.helm_options, spec.helm_options.repository_opts
    if spec.source_ref and release.chart and not repository.repo and "://" not in release.chart:
        return release
    chart, version = release.chart or CHART, release.version
    if chart == CHART and not repository.repo:
        repository = repository.model_copy(update={"repo": REPOSITORY})
    if not (version or release.devel) and chart.rpartition("/")[2] == CHART:
        version = VERSION
    return release.model_copy(
        update={"chart": chart, "version": version, "repository_opts": repository}
    )


def final_values(spec: IngressControllerSpec, base: Json, release_name: str) -> FinalValues:
    values = chart_values(spec, base, release_name)
    validate(values, spec.helm_options, release_name)
    return FinalValues(values, notices(spec.dump(), values))


class IngressNginx(Variant):
    field = "spec.helmOptions"

    def __init__(self, mgr: Manager | None) -> None:
        self._addresses = HealthWatches(mgr) if mgr else None  # The offline commands have none.

    def release(self, spec: IngressControllerSpec) -> Release:
        return with_defaults(spec)

    def secret_values(self, spec: IngressControllerSpec) -> dict[str, SecretKeyRef]:
        licence = spec.controller.maxmind_license_key_from if spec.controller else None
        references = {_DH_PARAM: spec.dh_param_from, _LICENCE: licence}
        return {path: ref for path, ref in references.items() if ref}

    async def finish(self, ctx: Context, release: Release, values: Json) -> FinalValues:
        spec, reader, texts = ctx.spec, ctx.reader, []
        for path, ref in self.secret_values(spec).items():
            text = await reader.value(SECRETS, ref.name, ref.key, f"spec.{path}From")
            values = merge(values, at_path(path, text.strip()))
            texts.append(text)
        result = final_values(spec, values, release.name or ctx.key.name)
        reader.redactor.add(*(str(get(result.values, path, "")) for path in (_DH_PARAM, _LICENCE)))
        # Set it here and not in `observe`, so that the first Ready status includes it.
        _status(ctx).ingress_class = ingress_class(result.values)
        return replace(result, referenced=texts)

    def outputs(self, ctx: Context) -> dict[str, str]:
        status = _status(ctx)
        return {"ingressClass": status.ingress_class, "address": status.address}

    async def observe(self, ctx: Context, run_spec: RunSpec) -> None:
        """Watch the address of the public Service, or else of the internal one.

        The readiness watch would not do: it misses a change of address, and `skipAwait` ends it.
        """
        status = _status(ctx)
        if not (run_spec.target and self._addresses):
            status.address = ""
            return
        scopes = {
            id: Scope("v1", "Service", _CONTROLLERS, id.namespace)
            for id in sorted(unpack(status.inventory))
            if id[:2] == ("", "Service") and not id.name.endswith(("-metrics", "-admission"))
        }
        found = await self._addresses.read(ctx.reader, run_spec.target, scopes, _address)
        if found is not None:
            status.address = next((each.why for each in found.values() if each.why), "")


def _address(service: Json) -> Readiness:
    """Return the address as the watch's result, so that only a new address causes a reconcile."""
    points = ((service.get("status") or {}).get("loadBalancer") or {}).get("ingress") or ()
    return Readiness(True, ",".join(each.get("ip") or each.get("hostname", "") for each in points))


def _status(ctx: Context) -> IngressControllerStatus:
    assert isinstance(ctx.status, IngressControllerStatus)
    return ctx.status
