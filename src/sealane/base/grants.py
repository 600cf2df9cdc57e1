"""Which cloud identities the administrator lets each namespace use."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class Grants:
    rules: tuple[tuple[str, str], ...] = ()
    """Pairs of globs: for the namespace, and for the identity."""

    @classmethod
    def parse(cls, rules: Iterable[str]) -> "Grants":
        """From `NAMESPACE=IDENTITY`. In the identity, `{namespace}` stands for the namespace."""
        pairs = []
        for rule in rules:
            namespace, _, identity = rule.partition("=")
            if not (namespace and identity):
                raise ValueError(f"{rule!r} is not of the form NAMESPACE=IDENTITY")
            pairs.append((namespace, identity))
        return cls(tuple(pairs))

    def allows(self, namespace: str, identity: str) -> bool:
        return any(
            fnmatchcase(namespace, who)
            and fnmatchcase(identity, what.replace("{namespace}", namespace))
            for who, what in self.rules
        )
