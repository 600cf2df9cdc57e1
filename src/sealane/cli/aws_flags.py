"""What the command line and the environment say about AWS."""

import csv
import os
from collections.abc import Sequence

from sealane.base.grants import Grants
from sealane.kinds.cloudformation import tags
from sealane.kinds.cloudformation.settings import CloudFormationSettings


def stack_tags(text: str) -> dict[str, str]:
    """As Go's flags read a map: one pair as it stands, and several as a line of CSV."""
    found = {}
    try:
        pairs = [text.strip('"')] if text.count("=") == 1 else next(csv.reader([text]), [])
    except csv.Error:
        raise ValueError("write KEY=VALUE pairs on one line, with commas between") from None
    for pair in pairs:
        key, _, value = pair.partition("=")
        if not (0 < len(key) <= 128 and 0 < len(value) <= 256):
            raise ValueError(f"{pair!r} is not KEY=VALUE, of 1 to 128 and 1 to 256 characters")
        if key in (tags.VERSION, tags.NAME, tags.NAMESPACE) or key.lower().startswith("aws:"):
            raise ValueError(f"the tag {key} is reserved; rename it")
        found[key] = value
    return found


def role_grant(text: str) -> str:
    Grants.parse([text])
    return text


def cloudformation_settings(
    aws_region: str = "",
    template_bucket: str = "",
    stack_tags: Sequence[dict[str, str]] = (),
    concurrent: int = CloudFormationSettings.concurrency,
    no_cross_namespace_refs: bool = False,
    allow_aws_role: Sequence[str] = (),
) -> CloudFormationSettings:
    env = os.environ
    return CloudFormationSettings(
        region=aws_region or env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION", ""),
        template_bucket=template_bucket or env.get("TEMPLATE_BUCKET", ""),
        stack_tags={key: value for each in stack_tags for key, value in each.items()},
        concurrency=concurrent,
        cross_namespace_sources=not no_cross_namespace_refs,
        roles=Grants.parse(allow_aws_role),
    )
