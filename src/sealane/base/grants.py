"""Which cloud identities the administrator lets each namespace use."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class Grants:
    rules: tuple[tuple[str, str], ...] = ()
    """Pairs of a namespace glob and an identity glob."""

    @classmethod
    def parse(cls, rules: Iterable[str]) -> "Grants":
        """Parses `NAMESPACE=IDENTITY` rules. An identity may hold the variable `{namespace}`."""
        pairs = []
        for rule in rules:
            namespace, _, identity = rule.partition("=")
            if not (namespace and identity):
                raise ValueError(f"{rule!r} is not of the form NAMESPACE=IDENTITY")
            pairs.append((namespace, identity))
        return cls(tuple(pairs))

    def allows(self, namespace: str, identity: str) -> bool:
        return any(
            fnmatchcase(namespace, namespace_glob)
            and fnmatchcase(identity, identity_glob.replace("{namespace}", namespace))
            for namespace_glob, identity_glob in self.rules
        )
