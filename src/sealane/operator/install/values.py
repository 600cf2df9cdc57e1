"""The chart's values. values.yaml and its schema are generated from this model."""

# ruff: noqa: RUF012  # pydantic copies a default for each instance.

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, create_model
from pydantic.alias_generators import to_camel

from sealane import __version__
from sealane.api.model import Json, Model
from sealane.registry import KINDS, UPSTREAMS

DEFAULT_NAME, DEFAULT_NAMESPACE = "sealane", "sealane-system"
LOCAL_IMAGE = f"localhost/sealane:{__version__}"
DNS_LABEL = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"

_Label = Annotated[str, Field(pattern=DNS_LABEL)]
_OptionalName = Annotated[str, Field(pattern=r"^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$")]
_Glob = Annotated[str, Field(pattern=r"^[-a-z0-9*?]+$")]
_Selector = Annotated[str, Field(pattern=r"^[-A-Za-z0-9_./=!,() ]+$")]
if TYPE_CHECKING:
    _KindName = str
else:
    _KindName = Literal[tuple(kind.kind for kind in KINDS)]


def take_over_key(upstream: str) -> str:
    """Return the key under `takeOver` for the controller that `--take-over` calls `upstream`."""
    return to_camel(upstream.replace("-", "_"))


_TAKE_OVER_FIELDS: dict[str, Any] = {
    name.replace("-", "_"): (list[_Label], Field([], description=upstream.help))
    for name, upstream in UPSTREAMS.items()
}
TakeOver: Any = create_model("TakeOver", __base__=Model, **_TAKE_OVER_FIELDS)


class Resources(Model):
    requests: Json = {"cpu": "200m", "memory": "512Mi"}
    limits: Json = {"memory": "4Gi"}


class Values(Model):
    image: Annotated[str, Field(pattern=r"^\S+$")] = LOCAL_IMAGE
    """For the operator and its Jobs. None is published, so build one from the Dockerfile."""
    image_pull_secrets: list[Json] = []
    """For the operator's pods, each as {name: NAME}."""
    replicas: Annotated[int, Field(ge=0)] = 2
    """The replicas of each shard. One leads, and the others stand by."""
    watch_namespaces: list[_Label] = []
    """Watch only these namespaces, with rights in no other. By default, the whole cluster."""
    kinds: list[_KindName] = []
    """Only these kinds and what they need, with only their CRDs and rights. By default, all."""
    shards: dict[_Label, _Selector] = {}
    """A Deployment for each name, acting on the objects that its label selector matches."""
    take_over: TakeOver = TakeOver()
    """The namespaces of controllers whose Lease to share, so that the two never act together."""
    runner: Literal["process", "job"] = "job"
    """`job` runs each program in its own pod. `process` gives it all the operator's rights."""
    isolate_tenants: bool = False
    """Deny the drop-in kinds access to the operator's environment and disk."""
    minimum_approval: dict[_Glob, Literal["Destructive", "Always"]] = {}
    """The least spec.approval for each namespace, or glob of them. Editors cannot lower it."""
    webhook_secret: _OptionalName = ""
    """The Secret whose key `token` signs pushes. It turns on the receiver and its Service."""
    notify_secret: _OptionalName = ""
    """The Secret with the URLs to notify."""
    service_account: _OptionalName = ""
    """An existing service account to run as. By default, one is created."""
    service_account_annotations: dict[str, str] = {}
    """For the service account that is created, such as a cloud role."""
    crds: bool = True
    """Install the CRDs. They are never removed."""
    args: list[str] = []
    """More flags for `sealane operator`."""
    env: list[Json] = []
    """More variables, as in a container."""
    env_from: list[Json] = []
    """As in a container."""
    resources: Resources = Resources()
    """For the operator's container. With `runner: process`, programs run within these too."""
    volumes: list[Json] = []
    """More volumes, as in a pod."""
    volume_mounts: list[Json] = []
    """Where those volumes are mounted in the operator's container."""
    pod_annotations: dict[str, str] = {}
    """For the operator's pods."""
    node_selector: dict[str, str] = {}
    """As in a pod."""
    tolerations: list[Json] = []
    """As in a pod."""
