"""API resources, and the URL paths of their objects."""

from dataclasses import dataclass, field
from urllib.parse import quote

from sealane.api.kinds import Kind
from sealane.base.errors import TerminalError


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool = True
    has_status: bool = field(default=False, compare=False)
    """Whether discovery shows a status subresource."""
    stored: bool = field(default=True, compare=False)
    """Whether its objects can be listed and deleted. Reviews and metrics cannot."""

    @classmethod
    def of(cls, kind: Kind) -> "Resource":
        return cls(kind.api_version, kind.kind, kind.plural)

    def path(self, namespace: str = "", name: str | None = None, subresource: str = "") -> str:
        """Returns the URL path. With no namespace, it covers all namespaces."""
        parts = ["", "apis" if "/" in self.api_version else "api", self.api_version]
        if namespace and self.namespaced:
            parts += ["namespaces", _segment(namespace)]
        parts.append(self.plural)
        if name is not None:
            parts.append(_segment(name))
        return "/".join([*parts, subresource] if subresource else parts)


def _segment(name: str) -> str:
    # A name comes from users, and must never turn one object's path into another's.
    if name in ("", ".", "..") or "/" in name or "%" in name:
        raise TerminalError(f"{name[:80]!r} cannot be the name of a Kubernetes object")
    return quote(name, safe=":@")


CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps")
DEPLOYMENTS = Resource("apps/v1", "Deployment", "deployments")
EVENTS = Resource("v1", "Event", "events")
NAMESPACES = Resource("v1", "Namespace", "namespaces", namespaced=False)
PODS = Resource("v1", "Pod", "pods")
SECRETS = Resource("v1", "Secret", "secrets")
CRDS = Resource(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
    namespaced=False,
)
