"""Which kinds an operator that was given only some of them needs beside those."""

from collections.abc import Iterable

from sealane.api.kinds import Kind
from sealane.registry import KINDS, find_kind

_FLEET = ("RolloutSequence", "FleetRelease", "Rollout", "Cluster")
_NEEDS = {
    "Stack": ("Program", "GitSource"),
    "CloudFormationStack": ("GitSource",),
    **dict.fromkeys(("ManifestSet", "ChartRelease", "IngressController"), ("GitSource", "Cluster")),
    **dict.fromkeys(_FLEET[:3], _FLEET),
}


def kind_list(text: str) -> tuple[str, ...]:
    found = []
    for word in filter(None, map(str.strip, text.split(","))):
        if (kind := find_kind(word)) is None:
            raise ValueError(f"{word} is not one of {', '.join(each.kind for each in KINDS)}")
        found.append(kind.kind)
    return tuple(found)


def chosen_kinds(names: Iterable[str]) -> list[Kind]:
    wanted = {each for name in names for each in (name, *_NEEDS.get(name, ()))}
    return [kind for kind in KINDS if kind.kind in wanted or not wanted]
