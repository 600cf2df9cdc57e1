"""Decrypts files with the real sops and age keys. The plain text comes back through a pipe."""

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence

from sealane.base import process
from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.base.redaction import Redactor
from sealane.kinds.manifests.render import sops_files
from sealane.kinds.manifests.render.sops_files import SopsPart
from sealane.kinds.manifests.render.source_files import BuildError
from sealane.sources.cache import DiskCache
from sealane.tools.toolbox import Toolbox

TIMEOUT = 30
_AGE_KEY = re.compile(r"(?m)^\s*(AGE-SECRET-KEY-[0-9A-Z-]+)\s*$")
_NO_KEY_FITS, _MAC_MISMATCH = 128, (51, 52)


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
        self, data: bytes, file: str, keys: Sequence[str], redactor: Redactor, *, stand_ins: bool
    ) -> bytes | None:
        """Return the plain text, or None for an unencrypted file. `stand_ins` needs no keys."""
        parts = await in_thread(sops_files.parts_of, data, file)
        if not parts:
            return None
        if not keys and not stand_ins:
            raise BuildError(
                f"{file}: is encrypted with sops; name a Secret with its age key in spec.decryption"
            )
        redactor.add(*keys)
        texts = []
        for part in parts:
            if not part.encrypted:
                texts.append(part.text.encode())
            elif not keys:
                texts.append(await in_thread(sops_files.with_stand_ins, part, file))
            else:
                texts.append(await self._run(part, file, keys))
                redactor.add(*await in_thread(list, sops_files.secrets_of(part, texts[-1], file)))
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
