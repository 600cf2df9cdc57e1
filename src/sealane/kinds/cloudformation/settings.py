"""What the operator's administrator decides for all CloudFormationStacks."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sealane.base.grants import Grants


@dataclass(frozen=True)
class CloudFormationSettings:
    region: str = ""
    template_bucket: str = ""
    stack_tags: Mapping[str, str] = field(default_factory=dict)
    concurrency: int = 4
    """How many calls to AWS may be in flight at once."""
    cross_namespace_sources: bool = True
    roles: Grants = field(default_factory=Grants)
    """The roles that each namespace may assume."""
    lends_identity: bool = True
    """An object that names no role acts as the operator."""
