"""An IngressController's typed fields as values of the ingress-nginx chart. All of it is pure."""

import base64
import copy
from typing import Any

from sealane.api.model import Json, Model
from sealane.base.errors import TerminalError
from sealane.kinds.helm.ingress.model import IngressValues
from sealane.kinds.helm.ingress.model.types import CHART_SPELLINGS
from sealane.kinds.helm.values import merge

CHART = "ingress-nginx"
DEFAULT_CLASS = "nginx"
WEBHOOK = "controller.admissionWebhooks"
RIGHTS = ("runAsUser", "runAsNonRoot", "allowPrivilegeEscalation", "readOnlyRootFilesystem")
HANDLERS = ("httpGet", "tcpSocket", "exec", "grpc", "sleep")
LISTENERS = {
    "controller.containerPort.http": "http-port",
    "controller.containerPort.https": "https-port",
    "controller.metrics.port": "healthz-port",
}

_PROBES = ("controller.livenessProbe", "controller.readinessProbe")
_DEFAULT_HANDLERS = dict.fromkeys(_PROBES, "httpGet") | {"controller.lifecycle.preStop": "exec"}


def get(values: Any, path: str, default: Any = None) -> Any:
    """Values from files can have any shape, so a wrong one is left for the chart to refuse."""
    for key in path.split("."):
        values = values.get(key) if isinstance(values, dict) else None
    return default if values is None else values


def offer(values: Json, path: str, value: Any) -> None:
    """Sets a value, unless the user has set it, or has nulled it or something above it."""
    *parents, last = path.split(".")
    for key in parents:
        if not isinstance(values := values.setdefault(key, {}), dict):
            return
    values.setdefault(last, value)


def ingress_class(values: Json) -> str:
    annotated = get(values, "controller.ingressClass") or DEFAULT_CLASS
    return str(get(values, "controller.ingressClassResource.name") or annotated)


def chart_values(spec: IngressValues, below: Json, release_name: str) -> Json:
    """The typed fields over `below`, with what the chart needs for them to take effect."""
    typed = {
        str(field.alias): _respelled(value)
        for name, field in IngressValues.model_fields.items()
        if (value := getattr(spec, name)) is not None
    }
    typed.pop("dhParamFrom", None)
    typed.get("controller", {}).pop("maxmindLicenseKeyFrom", None)
    _move_job_rights(typed)
    for key, text in get(typed, "controller.config", {}).items():
        typed["controller"]["config"][key] = text.replace("{{", '{{ "{{" }}')
    # Copied, since `below` shares its parts with the cache of parsed files.
    values = copy.deepcopy(merge(below, typed))
    _drop_digests(values)
    _keep_one_handler(values, typed)
    _move_listeners(values)
    _separate_class(values, release_name)
    if "-----BEGIN" in (parameters := str(values.get("dhParam"))):
        values["dhParam"] = base64.b64encode(parameters.encode()).decode()
    return values


def _respelled(value: Any) -> Any:
    """Only fields are renamed, and never the keys of a user's own map."""
    if isinstance(value, list):
        return [_respelled(each) for each in value]
    if not isinstance(value, Model):
        return copy.deepcopy(value)
    aliases = {name: str(field.alias) for name, field in type(value).model_fields.items()}
    return {
        CHART_SPELLINGS.get(aliases[name], aliases[name]): _respelled(each)
        for name, each in value
        if each is not None
    }


def _move_job_rights(typed: Json) -> None:
    """The chart now reads them from each Job's own security context."""
    for source in ("patch.runAsUser", *(f"patch.image.{name}" for name in RIGHTS)):
        parent, _, name = f"{WEBHOOK}.{source}".rpartition(".")
        if (value := get(typed, parent, {}).pop(name, None)) is None:
            continue
        for job in ("createSecretJob", "patchWebhookJob"):
            offer(typed, path := f"{WEBHOOK}.{job}.securityContext.{name}", value)
            if get(typed, path) != value:
                raise TerminalError(
                    f"spec.{parent}.{name}: differs from another {name} for the same Jobs; "
                    f"keep only spec.{path}"
                )


def _drop_digests(values: Json) -> None:
    """A digest wins over a tag, so the chart's would keep its own image running."""
    for image in ("controller.image", f"{WEBHOOK}.patch.image"):
        if any(get(values, f"{image}.{part}") for part in ("tag", "repository", "image")):
            offer(values, f"{image}.digest", "")
            if get(values, f"{image}.chroot"):
                offer(values, f"{image}.digestChroot", "")


def _keep_one_handler(values: Json, typed: Json) -> None:
    for path in (*_DEFAULT_HANDLERS, "controller.startupProbe", "controller.lifecycle.postStart"):
        chosen = _handlers(typed, path) or _handlers(values, path)
        for name in _handlers(values, path) - chosen:
            del get(values, path)[name]
        if chosen and (default := _DEFAULT_HANDLERS.get(path)):
            offer(values, f"{path}.{default}", None)


def _handlers(values: Json, path: str) -> set[str]:
    return {name for name in HANDLERS if get(values, f"{path}.{name}") is not None}


def _move_listeners(values: Json) -> None:
    """The chart only declares these ports, and leaves the probes where they were."""
    for path, flag in LISTENERS.items():
        if port := get(values, path):
            offer(values, f"controller.extraArgs.{flag}", str(port))
    port = str(get(values, "controller.extraArgs.healthz-port"))
    for probe in _PROBES:
        if port.isdecimal():
            offer(values, f"{probe}.httpGet.port", int(port))
        if endpoint := get(values, "controller.healthCheckPath"):
            offer(values, f"{probe}.httpGet.path", endpoint)


def _separate_class(values: Json, release_name: str) -> None:
    """Under a new name alone, it would still claim the Ingresses of the class `nginx`."""
    if (name := ingress_class(values)) == DEFAULT_CLASS:
        return
    offer(values, "controller.ingressClass", name)
    offer(values, "controller.ingressClassResource.name", name)
    offer(values, "controller.ingressClassResource.controllerValue", f"k8s.io/{CHART}-{name}")
    offer(values, "controller.electionID", f"{release_name}-{name}-leader")
