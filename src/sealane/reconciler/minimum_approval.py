"""The least `approval` that the administrator allows in each namespace."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from sealane.api.plan import APPROVAL_LEVELS, Approval

_LEVELS: dict[str, Approval] = {level: level for level in APPROVAL_LEVELS[1:]}


@dataclass(frozen=True)
class MinimumApproval:
    rules: tuple[tuple[str, Approval], ...] = ()
    """Pairs of a namespace glob and a level."""

    @classmethod
    def parse(cls, rules: Iterable[str]) -> "MinimumApproval":
        """Parse `NAMESPACE=LEVEL` rules. One that could match nothing is refused."""
        pairs = []
        for rule in rules:
            glob, _, level = rule.partition("=")
            if not re.fullmatch(r"[-a-z0-9*?]+", glob) or level not in _LEVELS:
                raise ValueError(
                    f"{rule!r} is not NAMESPACE=Destructive or NAMESPACE=Always, "
                    "with one namespace or glob"
                )
            pairs.append((glob, _LEVELS[level]))
        return cls(tuple(pairs))

    def of(self, namespace: str) -> Approval | None:
        """Return the strictest level among the rules that match."""
        levels = [level for glob, level in self.rules if fnmatchcase(namespace, glob)]
        return max(levels, key=APPROVAL_LEVELS.index, default=None)
