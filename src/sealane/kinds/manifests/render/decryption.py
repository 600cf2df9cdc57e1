"""Recognizes sops files, and decrypts them with the real sops and age keys, through a pipe.

Every key service but age is first removed from a file's metadata, which names hosts that sops would
call. The file's MAC does not cover the metadata, so this does not affect the integrity check.
"""

import asyncio
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml as pyyaml

from sealane.base import process
from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.base.redaction import Redactor
from sealane.kinds.manifests.render.source_files import CIPHERTEXT, BuildError, text_of
from sealane.kube import yaml
from sealane.kube.documents import read_values
from sealane.sources.cache import DiskCache
from sealane.tools.toolbox import Toolbox

TIMEOUT = 30
_AGE_KEY = re.compile(r"(?m)^\s*(AGE-SECRET-KEY-[0-9A-Z-]+)\s*$")
_NO_KEY_FITS, _MAC_MISMATCH = 128, (51, 52)
# Valid as text and as base64, so that it passes wherever the real value would.
PLACEHOLDER = "encrypted000"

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
class SopsPart:
    """The text for one call of sops. A file that was concatenated from others has several."""

    format: str
    text: str
    encrypted: bool = True


def age_keys_in(texts: Iterable[str]) -> tuple[str, ...]:
    """Extract plain age keys only, because a plugin identity would make sops run a program."""
    return tuple(key for text in texts for key in _AGE_KEY.findall(text.lstrip("\ufeff")))


def age_keys_of(secret: Mapping[str, str], name: str) -> tuple[str, ...]:
    if keys := age_keys_in(secret[key] for key in sorted(secret) if key.endswith(".agekey")):
        return keys
    raise TerminalError(
        f"spec.decryption.secretRef: Secret {name} has no age key; put the output of age-keygen "
        "under a name that ends in .agekey"
    )


class Sops:
    def __init__(self, toolbox: Toolbox, cache: DiskCache, semaphore: asyncio.Semaphore) -> None:
        self._toolbox, self._cache, self._semaphore = toolbox, cache, semaphore

    async def decrypt(
        self, data: bytes, file: str, keys: Sequence[str], redactor: Redactor, *, placeholders: bool
    ) -> bytes:
        """Return the plain text. With `placeholders` and no keys, values become placeholders."""
        parts = await in_thread(parts_of, data, file)
        if not parts:
            return data
        if not keys and not placeholders:
            raise BuildError(
                f"{file}: is encrypted with sops; name a Secret with its age key in spec.decryption"
            )
        redactor.add(*keys)
        texts = []
        for part in parts:
            if not part.encrypted:
                texts.append(part.text.encode())
            elif not keys:
                texts.append(await in_thread(with_placeholders, part, file))
            else:
                texts.append(await self._run(part, file, keys))
                redactor.add(*await in_thread(list, secrets_of(part, texts[-1], file)))
        return b"---\n".join(texts)

    async def _run(self, part: SopsPart, file: str, keys: Sequence[str]) -> bytes:
        sops = await self._toolbox.path("sops")
        formats = ("--input-type", part.format, "--output-type", part.format)
        async with self._semaphore, self._cache.scratch() as home:
            done = await process.run(
                [sops, "decrypt", *formats],
                env={
                    "HOME": str(home),
                    "PATH": str(home),
                    "SOPS_CONFIG": "/dev/null",
                    "SOPS_AGE_KEY": "\n".join(keys),
                },
                cwd=home,
                stdin=part.text.encode(),
                timeout=TIMEOUT,
            )
        if done.code:
            raise BuildError(f"{file}: {_cause(done, part)}")
        return done.stdout


def _cause(done: process.Completed, part: SopsPart) -> str:
    """Describe a failure without the message from sops, which can quote the file."""
    recipients = ", ".join(dict.fromkeys(re.findall(r"\bage1[0-9a-z]{58}\b", part.text)))
    if done.code in _MAC_MISMATCH or "MAC mismatch" in done.stderr:
        return "was changed after it was encrypted; restore it, and change it with `sops edit`"
    if not recipients:
        return "has no age recipient, and only age is supported; add one with `sops updatekeys`"
    if done.code == _NO_KEY_FITS:
        return f"none of the age keys fits; add the key of {recipients} to the decryption Secret"
    return f"sops cannot decrypt it (exit code {done.code}); try `sops decrypt` on it to see why"


def may_be_encrypted(data: bytes) -> bool:
    try:
        return "ENC[AES256_GCM," in data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return False


def parts_of(data: bytes, file: str) -> list[SopsPart]:
    """Split a file for sops. Return no parts if sops did not encrypt it."""
    text = text_of(data, file)
    if _DOTENV.search(text):
        return [SopsPart("dotenv", "\n".join(filter(_keeps_variable, text.split("\n"))))]
    if _INI.search(text):
        return [SopsPart("ini", "\n".join(_ini_lines(text)))]
    if not _STRUCTURED.search(text):
        return []
    values = read_values(data, file)
    if not any(map(_metadata_of, values)):
        return []
    if len(values) == 1 and (body := _as_json(text)):
        kept = {key: value for key, value in body.items() if key.casefold() != "sops"}
        is_binary = kept.keys() == {"data"} and not file.lower().endswith(".json")
        kept["sops"] = _age_only(_metadata_of(body))
        return [SopsPart("binary" if is_binary else "json", json.dumps(kept))]
    return _yaml_parts(text, values, file)


def secrets_of(part: SopsPart, plain: bytes, file: str) -> Iterator[str]:
    """Yield the decrypted values to redact, except those that identify the object."""
    if part.format in ("yaml", "json"):
        before = read_values(part.text.encode(), file)
        for encrypted, decrypted in zip(before, read_values(plain, file), strict=False):
            yield from _changed_values(encrypted, decrypted, ())
        return
    text = plain.decode(errors="surrogateescape")
    if part.format == "binary":
        yield text
    else:
        unchanged = set(part.text.split("\n"))
        lines = (line for line in text.split("\n") if line not in unchanged)
        yield from (line.partition("=")[2].strip() for line in lines)


def with_placeholders(part: SopsPart, file: str) -> bytes:
    """Replace encrypted values with placeholders, for checks that have no key."""
    if part.format == "binary":
        return PLACEHOLDER.encode()
    if part.format in ("yaml", "json"):
        values = read_values(part.text.encode(), file)
        known = (each for each in values if not CIPHERTEXT.match(str(each.get("kind"))))
        text = yaml.dump_all({k: v for k, v in each.items() if k != "sops"} for each in known)
    else:
        text = re.sub(r"(?m)^sops_.*\n?|^\[sops\](?s:.*)", "", part.text)
    return CIPHERTEXT.sub(PLACEHOLDER, text).encode()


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
    """Keep the values, and only the age settings of the `[sops]` section, which comes last."""
    values, metadata = _INI_SECTION.split(text, maxsplit=1)
    return [f"{values}[sops]", *_INI_KEPT.findall(metadata), ""]


def _yaml_parts(text: str, values: list[Any], file: str) -> list[SopsPart]:
    """Edit YAML nodes and not values, because the MAC covers plain values as sops parses them."""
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
            stripped: Any = pyyaml.compose(yaml.dump({"sops": _age_only(metadata)}))
            node.value += stripped.value
        written = pyyaml.serialize_all(documents, Dumper=pyyaml.CSafeDumper, width=2**30)
        parts.append(SopsPart("yaml", written, encrypted=bool(metadata)))
    return parts


def _changed_values(encrypted: Any, decrypted: Any, path: tuple[str, ...]) -> Iterator[str]:
    if path in (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")):
        return
    if isinstance(encrypted, dict) and isinstance(decrypted, dict):
        for key in encrypted.keys() & decrypted.keys():
            yield from _changed_values(encrypted[key], decrypted[key], (*path, key))
    elif isinstance(encrypted, list) and isinstance(decrypted, list):
        # A comment in a list is stored as an item.
        items = (item for item in encrypted if not str(item).endswith(",type:comment]"))
        for before, after in zip(items, decrypted, strict=False):
            yield from _changed_values(before, after, (*path, ""))
    elif encrypted != decrypted and not isinstance(decrypted, bool):
        yield str(decrypted)
