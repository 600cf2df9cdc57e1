"""The files that sops writes: recognised, and stripped of every key service but age.

A file's metadata names hosts that sops would call. It is not under the file's MAC, so it can be
cut down without touching what is checked.
"""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml as pyyaml

from sealane.kinds.manifests.render.source_files import BuildError, text_of
from sealane.kube import yaml
from sealane.kube.documents import read_values

CIPHERTEXT = re.compile(r"ENC\[AES256_GCM,data:[^,\s]*,iv:[^,\s]+,tag:[^,\s]+,type:\w+\]")
# Valid as text and as base64, so that it passes wherever the real value would.
STAND_IN = "encrypted000"

_SETTING = (
    r"(?:un)?encrypted_(?:suffix|regex|comment_regex)"
    r"|mac|mac_only_encrypted|lastmodified|version|shamir_threshold"
)
_FLAT_KEY = rf"(?:{_SETTING}|(?:key_groups__list_\d+__map_)?age__list_\d+__map_(?:enc|recipient))"
_INI_SECTION = re.compile(r"(?mi)^[^\w=\n]*\[[^\w\n]*sops[^\w\n]*\]")
_INI_KEPT = re.compile(rf'(?m)^{_FLAT_KEY} *= *(?:"""[-+/= \nA-Za-z0-9]*"""|.*)$')
_DOTENV = re.compile(r"(?m)^sops_mac=ENC\[")
_INI = re.compile(r"(?m)^\[sops\]$")
_STRUCTURED = re.compile(r'(?m)^["\']?sops["\']? *:|"sops"\s*:\s*\{')


@dataclass(frozen=True, repr=False)
class Part:
    """Text that sops reads in one go. Files that were joined have several."""

    format: str
    text: str
    encrypted: bool = True


def may_be_encrypted(data: bytes) -> bool:
    try:
        return "ENC[AES256_GCM," in data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return False


def parts_of(data: bytes, file: str) -> list[Part]:
    """Empty for a file that sops did not encrypt."""
    text = text_of(data, file)
    if _DOTENV.search(text):
        return [Part("dotenv", "\n".join(filter(_keeps_variable, text.split("\n"))))]
    if _INI.search(text):
        return [Part("ini", "\n".join(_ini_lines(text)))]
    if not _STRUCTURED.search(text):
        return []
    values = read_values(data, file)
    if not any(map(_metadata_of, values)):
        return []
    if len(values) == 1 and (body := _as_json(text)):
        kept = {key: value for key, value in body.items() if key.casefold() != "sops"}
        whole = kept.keys() == {"data"} and not file.lower().endswith(".json")
        kept["sops"] = _age_only(_metadata_of(body))
        return [Part("binary" if whole else "json", json.dumps(kept))]
    return _yaml_parts(text, values, file)


def secrets_of(part: Part, plain: bytes, file: str) -> Iterator[str]:
    """The values that were encrypted, other than those that say which object this is."""
    if part.format in ("yaml", "json"):
        before = read_values(part.text.encode(), file)
        for sealed, opened in zip(before, read_values(plain, file), strict=False):
            yield from _opened(sealed, opened, ())
        return
    text = plain.decode(errors="surrogateescape")
    if part.format == "binary":
        yield text
    else:
        unchanged = set(part.text.split("\n"))
        lines = (line for line in text.split("\n") if line not in unchanged)
        yield from (line.partition("=")[2].strip() for line in lines)


def with_stand_ins(part: Part, file: str) -> bytes:
    """The shape of the plain text, for checks that have no key."""
    if part.format == "binary":
        return STAND_IN.encode()
    if part.format in ("yaml", "json"):
        values = read_values(part.text.encode(), file)
        known = (each for each in values if not CIPHERTEXT.match(str(each.get("kind"))))
        text = yaml.dump_all({k: v for k, v in each.items() if k != "sops"} for each in known)
    else:
        text = re.sub(r"(?m)^sops_.*\n?|^\[sops\](?s:.*)", "", part.text)
    return CIPHERTEXT.sub(STAND_IN, text).encode()


def holds_ciphertext(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(holds_ciphertext, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and CIPHERTEXT.fullmatch(value) is not None


def _metadata_of(value: Any) -> dict[str, Any]:
    metadata = value.get("sops") if isinstance(value, dict) else None
    return metadata if isinstance(metadata, dict) and "mac" in metadata else {}


def _as_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _age_only(metadata: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in metadata.items() if re.fullmatch(_SETTING, key)}
    if isinstance(groups := metadata.get("key_groups"), list) and groups:
        return kept | {"key_groups": [{"age": _age_of(group)} for group in groups]}
    return kept | {"age": _age_of(metadata)}


def _age_of(group: Any) -> list[dict[str, str]]:
    entries = group.get("age") if isinstance(group, dict) else None
    return [
        {field: str(entry.get(field, "")) for field in ("recipient", "enc")}
        for entry in (entries if isinstance(entries, list) else [])
        if isinstance(entry, dict)
    ]


def _keeps_variable(line: str) -> bool:
    if not line.strip().casefold().startswith("sops_"):
        return True
    return re.match(f"sops_{_FLAT_KEY}=", line) is not None


def _ini_lines(text: str) -> list[str]:
    """sops writes its section last."""
    values, metadata = _INI_SECTION.split(text, maxsplit=1)
    return [f"{values}[sops]", *_INI_KEPT.findall(metadata), ""]


def _yaml_parts(text: str, values: list[Any], file: str) -> list[Part]:
    """Edits nodes and not values, since the MAC covers plain values as sops' parser reads them."""
    try:
        nodes = list(pyyaml.compose_all(text, Loader=pyyaml.CSafeLoader))
    except pyyaml.YAMLError:
        raise BuildError(f"{file}: is not YAML as sops writes it; encrypt it again") from None
    nodes = [node for node in nodes if not node.tag.endswith(":null")]
    parts = []
    pairs = zip(nodes, map(_metadata_of, values), strict=False)
    for metadata, group in itertools.groupby(pairs, key=lambda pair: pair[1]):
        documents = [node for node, _ in group]
        for node in documents if metadata else []:
            node.value = [
                (key, value)
                for key, value in node.value
                if isinstance(key.value, str) and key.value.casefold() not in ("sops", "<<")
            ]
            own: Any = pyyaml.compose(yaml.dump({"sops": _age_only(metadata)}))
            node.value += own.value
        written = pyyaml.serialize_all(documents, Dumper=pyyaml.CSafeDumper, width=2**30)
        parts.append(Part("yaml", written, encrypted=bool(metadata)))
    return parts


def _opened(sealed: Any, opened: Any, path: tuple[str, ...]) -> Iterator[str]:
    if path in (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")):
        return
    if isinstance(sealed, dict) and isinstance(opened, dict):
        for key in sealed.keys() & opened.keys():
            yield from _opened(sealed[key], opened[key], (*path, key))
    elif isinstance(sealed, list) and isinstance(opened, list):
        # A comment in a list is stored as an item.
        items = (item for item in sealed if not str(item).endswith(",type:comment]"))
        for before, after in zip(items, opened, strict=False):
            yield from _opened(before, after, (*path, ""))
    elif sealed != opened and not isinstance(opened, bool):
        yield str(opened)
