"""IngressController: the Helm engine's flavour for the ingress-nginx chart."""

from dataclasses import replace

from sealane.api.model import Json
from sealane.clusters.inventory import unpack
from sealane.kinds.helm.ingress.address import AddressWatches
from sealane.kinds.helm.ingress.checks import notices, refuse_broken
from sealane.kinds.helm.ingress.model import IngressControllerSpec, IngressControllerStatus
from sealane.kinds.helm.ingress.values import CHART, chart_values, get, ingress_class
from sealane.kinds.helm.inputs import Context, RunSpec
from sealane.kinds.helm.model import Release
from sealane.kinds.helm.values import at_path, merge
from sealane.kinds.helm.variants import Finished, Variant
from sealane.kube.resources import SECRETS
from sealane.runtime.manager import Manager

REPOSITORY = "https://kubernetes.github.io/ingress-nginx"
VERSION = "4.15.1"

_DH_PARAM, _LICENCE = "dhParam", "controller.maxmindLicenseKey"


def with_defaults(spec: IngressControllerSpec) -> Release:
    """The pinned version also holds for a mirror of the chart, but not for another chart."""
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


def finished(spec: IngressControllerSpec, below: Json, release_name: str) -> Finished:
    values = chart_values(spec, below, release_name)
    refuse_broken(values, spec.helm_options, release_name)
    return Finished(values, notices(spec.dump(), values))


class IngressNginx(Variant):
    field = "spec.helmOptions"

    def __init__(self, mgr: Manager) -> None:
        self._addresses = AddressWatches(mgr)

    def release(self, spec: IngressControllerSpec) -> Release:
        return with_defaults(spec)

    async def finish(self, ctx: Context, release: Release, values: Json) -> Finished:
        spec, reader = ctx.spec, ctx.reader
        references = {
            _DH_PARAM: spec.dh_param_from,
            _LICENCE: spec.controller and spec.controller.maxmind_license_key_from,
        }
        texts = []
        for path, ref in references.items():
            if ref:
                text = await reader.value(SECRETS, ref.name, ref.key, f"spec.{path}From")
                values = merge(values, at_path(path, text.strip()))
                texts.append(text)
        result = finished(spec, values, release.name or ctx.key.name)
        reader.redactor.add(*(str(get(result.values, path, "")) for path in references))
        # Here and not in `observe`, so that the first Ready already has it.
        _status(ctx).ingress_class = ingress_class(result.values)
        return replace(result, referenced=texts)

    def outputs(self, ctx: Context) -> dict[str, str]:
        status = _status(ctx)
        return {"ingressClass": status.ingress_class, "address": status.address}

    async def observe(self, ctx: Context, run_spec: RunSpec) -> None:
        status = _status(ctx)
        address: str | None = ""
        if run_spec.target:
            inventory = unpack(status.inventory)
            address = await self._addresses.address(ctx.reader, run_spec.target, inventory)
        if address is not None:
            status.address = address


def _status(ctx: Context) -> IngressControllerStatus:
    assert isinstance(ctx.status, IngressControllerStatus)
    return ctx.status
