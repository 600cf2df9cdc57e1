"""What can be chosen about an installation. These are the chart's values too."""

# ruff: noqa: RUF012  # pydantic copies a default for each instance.

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from sealane import __version__
from sealane.api.model import Json, Model
from sealane.registry import KINDS

DEFAULT_NAME, DEFAULT_NAMESPACE = "sealane", "sealane-system"
LOCAL_IMAGE = f"localhost/sealane:{__version__}"
DNS_LABEL = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"

_Label = Annotated[str, Field(pattern=DNS_LABEL)]
_OptionalName = Annotated[str, Field(pattern=r"^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$")]
_Selector = Annotated[str, Field(pattern=r"^[-A-Za-z0-9_./=!,() ]+$")]
if TYPE_CHECKING:
    _KindName = str
else:
    _KindName = Literal[tuple(kind.kind for kind in KINDS)]


class TakeOver(Model):
    pulumi_v1: list[_Label] = []
    """The namespaces that the Pulumi operator's v1 watches."""
    pulumi_v2: list[_Label] = []
    """The namespaces that its v2 runs in."""
    cloudformation: list[_Label] = []
    """The namespaces that Flux's CloudFormation controller runs in."""


class Resources(Model):
    requests: Json = {"cpu": "200m", "memory": "512Mi"}
    limits: Json = {"memory": "4Gi"}


class Values(Model):
    image: Annotated[str, Field(pattern=r"^\S+$")] = LOCAL_IMAGE
    """For the operator and its Jobs. None is published, so build one from the Dockerfile."""
    image_pull_secrets: list[Json] = []
    """For the operator's pods, each as {name: NAME}."""
    replicas: Annotated[int, Field(ge=0)] = 2
    """One leads, and the others stand by. For each shard."""
    watch_namespaces: list[_Label] = []
    """Watch only these, with rights in no other. By default, the whole cluster."""
    kinds: list[_KindName] = []
    """Only these kinds and what they need, with only their CRDs and rights. By default, all."""
    shards: dict[_Label, _Selector] = {}
    """A Deployment for each name, acting on the objects that its label selector matches."""
    take_over: TakeOver = TakeOver()
    """The namespaces of controllers whose Lease to share, so that the two never act together."""
    runner: Literal["process", "job"] = "process"
    """With `job`, every Stack runs in a Job, with only its own account."""
    isolate_tenants: bool = False
    """Keep Stacks and CloudFormationStacks from the operator's environment and disk."""
    webhook_secret: _OptionalName = ""
    """The Secret whose key `token` signs pushes. It turns on the receiver and its Service."""
    notify_secret: _OptionalName = ""
    """The Secret with the URLs to notify."""
    service_account: _OptionalName = ""
    """An account that exists already, to run as. By default, one is made."""
    service_account_annotations: dict[str, str] = {}
    """For the account that is made, such as a cloud role."""
    crds: bool = True
    """Install the CRDs. They are never removed."""
    args: list[str] = []
    """More flags for `sealane operator`."""
    env: list[Json] = []
    """More variables, as in a container."""
    env_from: list[Json] = []
    """As in a container."""
    resources: Resources = Resources()
    """Pulumi programs run within these too, unless they run in Jobs."""
    volumes: list[Json] = []
    """More volumes, as in a pod."""
    volume_mounts: list[Json] = []
    """Where they go."""
    pod_annotations: dict[str, str] = {}
    """For the operator's pods."""
    node_selector: dict[str, str] = {}
    """As in a pod."""
    tolerations: list[Json] = []
    """As in a pod."""
