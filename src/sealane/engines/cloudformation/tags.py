"""A stack's tags, which also say whose stack it is."""

from collections.abc import Mapping

from sealane import __version__
from sealane.api.cloudformation_stack import Tag
from sealane.base.errors import TerminalError
from sealane.kube.resources import Key

VERSION = "cfn-flux-controller/version"
NAME = "cfn-flux-controller/name"
NAMESPACE = "cfn-flux-controller/namespace"
MAX_TAGS = 50


def chosen_tags(defaults: Mapping[str, str], own: list[Tag]) -> dict[str, str]:
    """The administrator's tags and the object's, checked against AWS's rules."""
    tags = dict(defaults)
    for index, tag in enumerate(own):
        field = f"spec.stackTags[{index}]"
        if tag.key in tags or tag.key in (VERSION, NAME, NAMESPACE):
            by = "earlier in the list" if tag.key in tags.keys() - defaults else "by the operator"
            raise TerminalError(f"{field}: the tag {tag.key} is already set {by}; remove one")
        if not (0 < len(tag.key) <= 128 and 0 < len(tag.value) <= 256):
            raise TerminalError(
                f"{field}: the tag {tag.key!r} needs a key of 1 to 128 characters and a value of "
                "1 to 256; fill it in, or remove it"
            )
        if tag.key.lower().startswith("aws:"):
            raise TerminalError(f"{field}: the prefix aws: is reserved; rename the tag {tag.key}")
        tags[tag.key] = tag.value
    if len(tags) + 3 > MAX_TAGS:
        raise TerminalError(f"spec.stackTags: AWS allows {MAX_TAGS} tags, three of which are ours")
    return tags


def all_tags(key: Key, chosen: Mapping[str, str], live: Mapping[str, str]) -> dict[str, str]:
    """Tags spread to resources, so a new version tag alone would update all of them: it stays."""
    version = live.get(VERSION, f"sealane-v{__version__}")
    return {VERSION: version, NAME: key.name, NAMESPACE: key.namespace, **chosen}


def tagged_owner(live: Mapping[str, str]) -> tuple[str, str] | None:
    """Its namespace and name."""
    owner = (live.get(NAMESPACE, ""), live.get(NAME, ""))
    return owner if any(owner) else None
