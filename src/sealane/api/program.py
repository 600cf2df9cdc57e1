"""Program: a Pulumi YAML program kept in the cluster."""

from typing import Annotated, Any, Literal

from pydantic import Field

from sealane.api.model import Manifest, Model, Record, Time

_Text = Annotated[str, Field(min_length=1)]


class Configuration(Model):
    type: Literal["String", "Number", "List<Number>", "List<String>"] | None = None
    """The type that the value must have."""
    default: Any = None
    """The value when the stack sets none."""


class Timeouts(Model):
    create: str = ""
    """The limit for creating it, such as `10m`."""
    update: str = ""
    """The limit for updating it."""
    delete: str = ""
    """The limit for deleting it."""


class Options(Model):
    additional_secret_outputs: list[str] = []
    """More output properties to encrypt."""
    aliases: list[str] = []
    """Earlier URNs, so that a rename replaces nothing."""
    custom_timeouts: Timeouts | None = None
    """Limits in place of the provider's own."""
    delete_before_replace: bool = False
    """When replacing, remove the old resource first."""
    depends_on: list[Any] = []
    """Resources that must come first, beyond those it refers to."""
    ignore_changes: list[str] = []
    """Properties whose differences cause no update."""
    import_: str = Field("", alias="import")
    """The id of an existing resource to take over."""
    parent: Any = None
    """The resource to nest it under."""
    protect: bool = False
    """Refuse to delete it."""
    provider: Any = None
    """The provider resource that manages it."""
    providers: dict[str, Any] = {}
    """Provider resources for its children, by package."""
    version: str = ""
    """The version of the provider plugin."""


class Lookup(Model):
    id: _Text
    """The id that its provider knows it by."""
    state: dict[str, Any] = {}
    """Properties that help to find it."""


class Resource(Model):
    type: _Text
    """Its type token, such as `aws:s3:Bucket`."""
    properties: dict[str, Any] = {}
    """Its inputs."""
    options: Options | None = None
    """How Pulumi treats it."""
    get: Lookup | None = None
    """Read an existing resource, and do not manage it."""


class ProgramBody(Model):
    configuration: dict[str, Configuration] = {}
    """The config keys that the program takes."""
    variables: dict[str, Any] = {}
    """Named expressions."""
    resources: dict[str, Resource] = {}
    """The resources, by logical name."""
    outputs: dict[str, Any] = {}
    """The expressions that the stack exports."""
    packages: dict[str, str] = {}
    """Pulumi packages to install first: a source for each name."""


class ProgramArtifact(Record):
    revision: str = ""
    """The generation that the project was made from."""
    digest: str = ""
    """A hash of the project file."""
    size: int = 0
    """Its size in bytes."""
    path: str = ""
    """Its name."""
    last_update_time: Time | None = None
    """When it was made."""
    url: str = ""
    """Never set: Stacks read a Program from the API server, so nothing serves it."""
    metadata: dict[str, str] = {}
    """Never set. Kept so that stored objects open whole."""


class ProgramStatus(Record):
    observed_generation: int = 0
    """The generation that this status describes."""
    artifact: ProgramArtifact | None = None
    """The project made from the program."""


class Program(Manifest):
    """A Pulumi YAML program that a Stack names in `programRef`. Its name is the project's name."""

    program: ProgramBody = ProgramBody()
    """The program, as it would stand in `Pulumi.yaml`."""
    status: ProgramStatus | None = None
    """What was made of it."""
