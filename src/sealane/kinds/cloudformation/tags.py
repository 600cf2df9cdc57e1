"""A stack's tags, three of which identify its owner."""

from collections.abc import Mapping

from sealane import __version__
from sealane.base.errors import TerminalError
from sealane.base.key import Key
from sealane.kinds.cloudformation.model import Tag

VERSION = "cfn-flux-controller/version"
NAME = "cfn-flux-controller/name"
NAMESPACE = "cfn-flux-controller/namespace"
MAX_TAGS = 50


def chosen_tags(defaults: Mapping[str, str], own: list[Tag]) -> dict[str, str]:
    """Merge the administrator's tags with the object's, and check them against AWS's rules."""
    given = [("--stack-tags", key, value) for key, value in defaults.items()]
    given += [(f"spec.stackTags[{index}]", tag.key, tag.value) for index, tag in enumerate(own)]
    set_by = dict.fromkeys((VERSION, NAME, NAMESPACE), "the operator")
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


def all_tags(key: Key, chosen: Mapping[str, str], live: Mapping[str, str]) -> dict[str, str]:
    """Add the owner tags. Keep the live version tag, since a change would update every resource."""
    version = live.get(VERSION, f"sealane-v{__version__}")
    return {VERSION: version, NAME: key.name, NAMESPACE: key.namespace, **chosen}


def tagged_owner(live: Mapping[str, str]) -> tuple[str, str] | None:
    """Return the namespace and name of the object that the tags name as the owner."""
    owner = (live.get(NAMESPACE, ""), live.get(NAME, ""))
    return owner if any(owner) else None
