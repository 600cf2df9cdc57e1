"""The gates of a stage: health checks, and each cluster's maintenance calendar."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sealane.api.model import Duration, LocalRef, Model, Name, Time, rule

Url = Annotated[str, Field(min_length=1, max_length=2048)]
_A_BOUND = "give min, max or both"
_ONE_WAY = "give exactly one of http, prometheus and object"


class HttpCheck(Model):
    url: Url
    """What to GET. Redirects are not followed."""
    expected_status: list[Annotated[int, Field(ge=100, le=599)]] = []
    """The status codes that pass. By default, 200 to 299."""
    body_contains: str = ""
    """Text that the response must contain."""
    secret_ref: LocalRef | None = None
    """A Secret with `token`, or `username` and `password`, and perhaps `ca.crt`."""


class PrometheusCheck(Model):
    url: Url
    """The server's address, without `/api/v1/query`."""
    query: Annotated[str, Field(min_length=1, max_length=8192)]
    """PromQL. Every series that it gives must be within the bounds, and there must be one."""
    min: float | None = None
    """The lowest value that passes."""
    max: float | None = None
    """The highest value that passes."""
    secret_ref: LocalRef | None = None
    """A Secret with `token`, or `username` and `password`, and perhaps `ca.crt`."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError(_A_BOUND)
        return self


_BoundedCheck = Annotated[PrometheusCheck, rule("has(self.min) || has(self.max)", _A_BOUND)]


class ObjectCheck(Model):
    api_version: Name
    """The object's API version."""
    kind: Name
    """Its kind."""
    name: Name
    """Its name."""
    namespace: str = ""
    """Its namespace. By default, the one that the Cluster deploys to."""
    expression: Annotated[str, Field(min_length=1, max_length=2048)]
    """CEL that must be true of `object`, such as `object.status.readyReplicas >= 2`."""
    service_account_name: str = ""
    """The account, of this object's namespace, to read as."""


class Check(Model):
    name: Annotated[str, Field(min_length=1, max_length=63)]
    """Names it in status."""
    interval: Duration = "30s"
    """How often it runs, on each cluster that has the change."""
    timeout: Duration = "10s"
    """How long to wait for a response. A timeout counts as no data, which does not pass."""
    failure_threshold: Annotated[int, Field(ge=1, le=1000)] = 1
    """How many failures in a row fail the cluster. Fewer only restart the soak."""
    http: HttpCheck | None = None
    """Send an HTTP request."""
    prometheus: _BoundedCheck | None = None
    """Query Prometheus."""
    object: ObjectCheck | None = None
    """Test an object on the cluster."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if [self.http, self.prometheus, self.object].count(None) != 2:
            raise ValueError(_ONE_WAY)
        return self


OneCheck = Annotated[
    Check,
    rule("[has(self.http), has(self.prometheus), has(self.object)].exists_one(x, x)", _ONE_WAY),
]


class Window(Model):
    recurrence: Annotated[str, Field(max_length=256)] = "FREQ=DAILY"
    """The days on which it opens, as an RFC 5545 rule, such as `FREQ=WEEKLY;BYDAY=TU,WE`.

    It has no first day, so INTERVAL counts from Monday 2024-01-01, and COUNT is refused.
    """
    start: Annotated[str, Field(pattern=r"^([01]?[0-9]|2[0-3]):[0-5][0-9]$")]
    """The time of day at which it opens, such as `"02:00"`."""
    duration: Duration
    """How long it stays open."""
    time_zone: Annotated[str, Field(max_length=64)] = "UTC"
    """The zone of `start`, such as `Europe/Dublin`."""


Scope = Literal["NO_UPGRADES", "NO_MINOR_UPGRADES", "NO_MINOR_OR_NODE_UPGRADES"]


class Exclusion(Model):
    name: Annotated[str, Field(max_length=63)] = ""
    """Names it in status."""
    start: Time
    """When it begins."""
    end: Time
    """When it ends."""
    scope: Scope = "NO_UPGRADES"
    """What it blocks. Only `NO_UPGRADES` also blocks releases."""


class Maintenance(Model):
    windows: Annotated[list[Window], Field(max_length=20)] = []
    """A change starts only while one of these is open. Without any, at any time."""
    exclusions: Annotated[list[Exclusion], Field(max_length=20)] = []
    """No change starts during these, even in a window."""
