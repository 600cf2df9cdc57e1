"""Pure functions that translate an IngressController's fields to ingress-nginx chart values."""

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
SECURITY = (
    "runAsUser",
    "runAsNonRoot",
    "allowPrivilegeEscalation",
    "readOnlyRootFilesystem",
)
HANDLERS = ("httpGet", "tcpSocket", "exec", "grpc", "sleep")
LISTENERS = {
    "controller.containerPort.http": "http-port",
    "controller.containerPort.https": "https-port",
    "controller.metrics.port": "healthz-port",
}

_PROBES = ("controller.livenessProbe", "controller.readinessProbe")
_DEFAULT_HANDLERS = dict.fromkeys(_PROBES, "httpGet") | {"controller.lifecycle.preStop": "exec"}


def get(values: Any, path: str, default: Any = None) -> Any:
    """Read a dotted path. A value of the wrong shape counts as unset; the chart rejects it."""
    for key in path.split("."):
        values = values.get(key) if isinstance(values, dict) else None
    return default if values is None else values


def set_default(values: Json, path: str, value: Any) -> None:
    """Set a value, unless the user has set it, or has set it or a parent to null."""
    *parents, last = path.split(".")
    for key in parents:
        if not isinstance(values := values.setdefault(key, {}), dict):
            return
    values.setdefault(last, value)


def ingress_class(values: Json) -> str:
    annotated = get(values, "controller.ingressClass") or DEFAULT_CLASS
    return str(get(values, "controller.ingressClassResource.name") or annotated)


def chart_values(spec: IngressValues, base: Json, release_name: str) -> Json:
    """Merge the typed fields over `base`, and add what the chart needs for them to work."""
    typed = {
        str(field.alias): _chart_spelling(value)
        for name, field in IngressValues.model_fields.items()
        if (value := getattr(spec, name)) is not None
    }
    typed.pop("dhParamFrom", None)
    typed.get("controller", {}).pop("maxmindLicenseKeyFrom", None)
    _move_job_security(typed)
    for key, text in get(typed, "controller.config", {}).items():
        typed["controller"]["config"][key] = text.replace("{{", '{{ "{{" }}')
    # Copy, because `base` shares its parts with the cache of parsed files.
    values = copy.deepcopy(merge(base, typed))
    _drop_digests(values)
    _keep_one_handler(values, typed)
    _move_listeners(values)
    _separate_class(values, release_name)
    if "-----BEGIN" in (parameters := str(values.get("dhParam"))):
        values["dhParam"] = base64.b64encode(parameters.encode()).decode()
    return values


def _chart_spelling(value: Any) -> Any:
    """Dump a model with the chart's field names. Keys of the user's own maps are not renamed."""
    if isinstance(value, list):
        return [_chart_spelling(each) for each in value]
    if not isinstance(value, Model):
        return copy.deepcopy(value)
    aliases = {name: str(field.alias) for name, field in type(value).model_fields.items()}
    return {
        CHART_SPELLINGS.get(aliases[name], aliases[name]): _chart_spelling(each)
        for name, each in value
        if each is not None
    }


def _move_job_security(typed: Json) -> None:
    """Move security fields to each Job's security context, where the chart now reads them."""
    for source in ("patch.runAsUser", *(f"patch.image.{name}" for name in SECURITY)):
        parent, _, name = f"{WEBHOOK}.{source}".rpartition(".")
        if (value := get(typed, parent, {}).pop(name, None)) is None:
            continue
        for job in ("createSecretJob", "patchWebhookJob"):
            set_default(typed, path := f"{WEBHOOK}.{job}.securityContext.{name}", value)
            if get(typed, path) != value:
                raise TerminalError(
                    f"spec.{parent}.{name}: differs from another {name} for the same Jobs; "
                    f"keep only spec.{path}"
                )


def _drop_digests(values: Json) -> None:
    """Clear the chart's digest for another image. A digest overrides the tag."""
    for image in ("controller.image", f"{WEBHOOK}.patch.image"):
        if any(get(values, f"{image}.{part}") for part in ("tag", "repository", "image")):
            set_default(values, f"{image}.digest", "")
            if get(values, f"{image}.chroot"):
                set_default(values, f"{image}.digestChroot", "")


def _keep_one_handler(values: Json, typed: Json) -> None:
    for path in (*_DEFAULT_HANDLERS, "controller.startupProbe", "controller.lifecycle.postStart"):
        chosen = _handlers(typed, path) or _handlers(values, path)
        for name in _handlers(values, path) - chosen:
            del get(values, path)[name]
        if chosen and (default := _DEFAULT_HANDLERS.get(path)):
            set_default(values, f"{path}.{default}", None)


def _handlers(values: Json, path: str) -> set[str]:
    return {name for name in HANDLERS if get(values, f"{path}.{name}") is not None}


def _move_listeners(values: Json) -> None:
    """Point the listeners and probes at changed ports. The chart only declares the ports."""
    for path, flag in LISTENERS.items():
        if port := get(values, path):
            set_default(values, f"controller.extraArgs.{flag}", str(port))
    port = str(get(values, "controller.extraArgs.healthz-port"))
    for probe in _PROBES:
        if port.isdecimal():
            set_default(values, f"{probe}.httpGet.port", int(port))
        if endpoint := get(values, "controller.healthCheckPath"):
            set_default(values, f"{probe}.httpGet.path", endpoint)


def _separate_class(values: Json, release_name: str) -> None:
    """Give a custom class its own controller value, or it would still serve the class `nginx`."""
    if (name := ingress_class(values)) == DEFAULT_CLASS:
        return
    set_default(values, "controller.ingressClass", name)
    set_default(values, "controller.ingressClassResource.name", name)
    set_default(values, "controller.ingressClassResource.controllerValue", f"k8s.io/{CHART}-{name}")
    set_default(values, "controller.electionID", f"{release_name}-{name}-leader")
