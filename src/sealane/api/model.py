"""What every kind's model is made of.

A field's docstring is its description in the CRD and in the reference pages.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from sealane.base import duration
from sealane.base.key import Key

Json = dict[str, Any]
FINALIZER = "sealane.dev/finalizer"


class Schema:
    """OpenAPI keywords for the CRD that a type alone does not give. None removes one."""

    def __init__(self, keywords: Json) -> None:
        self._keywords = keywords

    @property
    def keywords(self) -> Json:
        return self._keywords


def rule(expression: str, message: str) -> Schema:
    """A CEL rule, by which the API server refuses a write."""
    return rules((expression, message))


def rules(*pairs: tuple[str, str]) -> Schema:
    checks = [{"rule": expression, "message": message} for expression, message in pairs]
    return Schema({"x-kubernetes-validations": checks})


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with an object."""

    path: tuple[str | int, ...]
    message: str

    @property
    def field(self) -> str:
        parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return "".join(parts).lstrip(".")

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.path else self.message


class _Base(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, strict=True, defer_build=True, hide_input_in_errors=True
    )

    def dump(self) -> Json:
        """Return it as the API server stores it, without the fields that are at their defaults."""
        return self.model_dump(by_alias=True, exclude_defaults=True)


class Model(_Base):
    """Something a user writes. An unknown field is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, data: Any) -> Any:
        if isinstance(data, dict) and None in data.values():
            known = {field.alias for field in cls.model_fields.values()}
            return {key: v for key, v in data.items() if v is not None or key not in known}
        return data


class Record(_Base):
    """Something Sealane writes. Unknown fields, from a later release, do not stop us reading it."""

    model_config = ConfigDict(extra="ignore", validate_by_name=True)


def _check_duration(text: str) -> str:
    duration.parse_duration(text)
    return text


Duration = Annotated[str, AfterValidator(_check_duration), Schema({"pattern": duration.PATTERN})]
Time = Annotated[str, Schema({"format": "date-time"})]
Name = Annotated[str, Field(min_length=1, max_length=253)]
VersionList = Annotated[list[Annotated[str, Field(max_length=64)]], Field(max_length=500)]
DeletionPolicy = Literal["DELETE", "PREVENT", "ABANDON"]


class LocalRef(Model):
    name: Name
    """Its name, in this object's namespace."""


class Condition(Record):
    type: str
    """The aspect that this condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """A stable word for why, meant for programs."""
    message: str
    """The cause and the fix, meant for users."""
    last_transition_time: Time
    """When `status` last changed. For `Reconciling`, a new reason or a new spec counts too."""
    observed_generation: int = 0
    """The generation of the spec that it describes."""


class ObjectRef(Record):
    kind: str
    """Its kind."""
    namespace: str
    """Its namespace."""
    name: str
    """Its name."""

    @classmethod
    def of(cls, key: Key | None) -> Self | None:
        return cls(**key._asdict()) if key else None


class Status(Record):
    """The status that all kinds with conditions share."""

    observed_generation: int = 0
    """The generation of the spec that this status describes."""
    conditions: Annotated[
        list[Condition],
        Schema({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}),
    ] = []
    """`Ready`, with `Reconciling` or `Stalled` beside it while it is not true."""
    blocked_by: ObjectRef | None = None
    """The object that this one waits for, or fails because of."""
    handled_requests: dict[str, str] = {}
    """The value last acted on, for each annotation that requests a run."""

    def condition(self, type: str) -> Condition | None:
        return next((each for each in self.conditions if each.type == type), None)


class Manifest(Model):
    """A whole object."""

    api_version: str
    """The API group and version."""
    kind: str
    """The kind of object."""
    metadata: Json
