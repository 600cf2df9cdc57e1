"""IngressController: the Helm engine's flavour for the ingress-nginx chart."""

from dataclasses import replace

from sealane.api.deployable import DeployableSpec, DeployableStatus
from sealane.api.kinds import INGRESS_CONTROLLER
from sealane.api.model import Json
from sealane.clusters.inventory import unpack
from sealane.kinds.helm.ingress.address import AddressWatches
from sealane.kinds.helm.ingress.checks import notices, refuse_broken
from sealane.kinds.helm.ingress.model import IngressControllerSpec, IngressControllerStatus
from sealane.kinds.helm.ingress.values import CHART, chart_values, get, ingress_class
from sealane.kinds.helm.model import Release
from sealane.kinds.helm.values import at_path, merge
from sealane.kinds.helm.variants import Finished, Flavour
from sealane.kinds.helm.work import Subject, Work
from sealane.kube.resources import SECRETS
from sealane.runtime.manager import Hub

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


class IngressNginx(Flavour):
    kind, field = INGRESS_CONTROLLER, "spec.helmOptions"
    spec: type[DeployableSpec] = IngressControllerSpec
    status: type[DeployableStatus] = IngressControllerStatus

    def __init__(self, hub: Hub) -> None:
        self._addresses = AddressWatches(hub)

    def release(self, spec: IngressControllerSpec) -> Release:
        return with_defaults(spec)

    async def finish(self, subject: Subject, release: Release, values: Json) -> Finished:
        spec, reader = subject.spec, subject.reader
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
        result = finished(spec, values, release.name or subject.key.name)
        reader.redactor.add(*(str(get(result.values, path, "")) for path in references))
        # Here and not in `observe`, so that the first Ready already has it.
        _status(subject).ingress_class = ingress_class(result.values)
        return replace(result, referenced=texts)

    def outputs(self, subject: Subject) -> dict[str, str]:
        status = _status(subject)
        return {"ingressClass": status.ingress_class, "address": status.address}

    async def observe(self, subject: Subject, work: Work) -> None:
        status = _status(subject)
        address: str | None = ""
        if work.target:
            inventory = unpack(status.inventory)
            address = await self._addresses.address(subject.reader, work.target, inventory)
        if address is not None:
            status.address = address


def _status(subject: Subject) -> IngressControllerStatus:
    assert isinstance(subject.status, IngressControllerStatus)
    return subject.status
