"""A stack's tags, some of which identify its owner."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sealane import __version__
from sealane.base.errors import TerminalError, TransientError
from sealane.base.key import Key
from sealane.kinds.cloudformation.model import Tag

VERSION = "cfn-flux-controller/version"
NAME = "cfn-flux-controller/name"
NAMESPACE = "cfn-flux-controller/namespace"
HUB = "sealane.dev/hub"
OWNER_TAGS = (VERSION, NAME, NAMESPACE, HUB)
MAX_TAGS = 50
# On a stack with no room for another tag, the hub follows this in the version tag.
_HUB_IN_VERSION = " hub="


class TooManyTags(TransientError):
    default_reason = "ChangeSetFailed"


@dataclass(frozen=True)
class Claimant:
    """The object that wants a stack, and its hub."""

    key: Key
    hub: str
    from_hub: str = ""
    """Another hub, from which it may take the stack over."""


def chosen_tags(defaults: Mapping[str, str], own: list[Tag]) -> dict[str, str]:
    """Merge the administrator's tags with the object's, and check them against AWS's rules."""
    given = [("--stack-tags", key, value) for key, value in defaults.items()]
    given += [(f"spec.stackTags[{index}]", tag.key, tag.value) for index, tag in enumerate(own)]
    set_by = dict.fromkeys(OWNER_TAGS, "the operator")
    tags = {}
    for field, key, value in given:
        if key in set_by:
            raise TerminalError(
                f"{field}: the tag {key} is already set by {set_by[key]}; remove it here"
            )
        if not (0 < len(key) <= 128 and 0 < len(value) <= 256):
            raise TerminalError(
                f"{field}: the tag {key[:128]!r} needs a key of 1 to 128 characters and a value "
                "of 1 to 256; fix it, or remove it"
            )
        if key.lower().startswith("aws:"):
            raise TerminalError(f"{field}: the prefix aws: is reserved; rename the tag {key}")
        tags[key], set_by[key] = value, field
    if len(tags) + 3 > MAX_TAGS:
        raise TerminalError(f"spec.stackTags: AWS allows {MAX_TAGS} tags, three of which are ours")
    return tags


def all_tags(
    key: Key, hub: str, chosen: Mapping[str, str], live: Mapping[str, str], ours: Collection[str]
) -> dict[str, str]:
    """Add the owner tags, and the live tags that are not `ours`. An empty `hub` is left out.

    Keep the live version tag, since a change would update every resource.
    """
    others = {
        name: value
        for name, value in live.items()
        if name not in (*OWNER_TAGS, *ours) and not name.lower().startswith("aws:")
    }
    version, crowded, _ = live.get(VERSION, f"sealane-v{__version__}").partition(_HUB_IN_VERSION)
    tags = {VERSION: version, NAME: key.name, NAMESPACE: key.namespace, **others, **chosen}
    if len(tags) > MAX_TAGS:
        raise TooManyTags(
            f"spec.stackTags: with those that others set, the stack would have {len(tags)} tags, "
            f"and AWS allows {MAX_TAGS}; remove some here or in AWS"
        )
    if hub and (crowded or len(tags) == MAX_TAGS):
        tags[VERSION] += f"{_HUB_IN_VERSION}{hub}"
    elif hub:
        tags[HUB] = hub
    return tags


def tagged_hub(live: Mapping[str, str]) -> str:
    return live.get(HUB) or live.get(VERSION, "").partition(_HUB_IN_VERSION)[2]


def tagged_owner(live: Mapping[str, str]) -> tuple[str, str] | None:
    """Return the namespace and name of the object that the tags name as the owner."""
    owner = (live.get(NAMESPACE, ""), live.get(NAME, ""))
    return owner if any(owner) else None
