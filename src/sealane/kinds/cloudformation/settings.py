"""The operator's flags and settings for CloudFormationStacks."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from sealane.base.grants import Grants
from sealane.reconciler.adapter import Flag

if TYPE_CHECKING:
    from sealane.reconciler.engine_deps import EngineSettings


def parse_tags(text: str) -> dict[str, str]:
    """Parse a map as Go's flags do: one pair literally, and several pairs as a line of CSV."""
    from sealane.kinds.cloudformation import tags

    found = {}
    try:
        pairs = [text.strip('"')] if text.count("=") == 1 else next(csv.reader([text]), [])
    except csv.Error:
        raise ValueError("write KEY=VALUE pairs on one line, with commas between") from None
    for pair in pairs:
        key, _, value = pair.partition("=")
        if not (0 < len(key) <= 128 and 0 < len(value) <= 256):
            raise ValueError(f"{pair!r} is not KEY=VALUE, of 1 to 128 and 1 to 256 characters")
        if key in tags.OWNER_TAGS or key.lower().startswith("aws:"):
            raise ValueError(f"the tag {key} is reserved; rename it")
        found[key] = value
    return found


FLAGS = REGION, BUCKET, TAGS, CONCURRENT, OWN_NAMESPACE_ONLY, WORKERS = (
    Flag("--aws-region", "The default region. Else AWS_REGION, or AWS_DEFAULT_REGION."),
    Flag("--template-bucket", "The S3 bucket for templates. Else TEMPLATE_BUCKET."),
    Flag(
        "--stack-tags",
        "Tags for every CloudFormation stack, with commas between.",
        default=(),
        parse=parse_tags,
        metavar="KEY=VALUE",
    ),
    Flag("--concurrent", "How many calls to AWS may be in flight.", default=4, minimum=1),
    Flag(
        "--no-cross-namespace-refs",
        "Keep a CloudFormationStack's sourceRef in its own namespace.",
        default=False,
    ),
    Flag(
        "--cloudformation-workers",
        "How many CloudFormationStacks may run at once. By default, any number.",
        minimum=0,
    ),
)


@dataclass(frozen=True)
class CloudFormationSettings:
    region: str = ""
    template_bucket: str = ""
    stack_tags: Mapping[str, str] = field(default_factory=dict)
    concurrency: int = CONCURRENT.default
    """How many calls to AWS may be in flight at once."""
    cross_namespace_sources: bool = True
    roles: Grants = field(default_factory=Grants)
    """The roles that each namespace may assume."""
    lends_identity: bool = True
    """Whether an object that names no role may use the operator's credentials."""

    @classmethod
    def of(cls, operator: "EngineSettings") -> Self:
        flag, env = operator.flag, operator.env
        return cls(
            region=flag(REGION) or env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION", ""),
            template_bucket=flag(BUCKET) or env.get("TEMPLATE_BUCKET", ""),
            stack_tags={key: value for each in flag(TAGS) for key, value in each.items()},
            concurrency=flag(CONCURRENT),
            cross_namespace_sources=not (flag(OWN_NAMESPACE_ONLY) or operator.isolate_tenants),
            roles=operator.aws_roles,
            lends_identity=not operator.isolate_tenants,
        )
