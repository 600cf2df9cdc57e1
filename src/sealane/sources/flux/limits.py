"""How large an artifact may be."""

from collections.abc import Mapping
from dataclasses import dataclass

from sealane.base.errors import TerminalError
from sealane.sources.snapshot import MAX_OPEN_BYTES

VARIABLE = "FLUX_MAX_UNTAR_SIZE_BYTES"
_MIB = 1024**2


@dataclass(frozen=True)
class Limits:
    compressed: int = 100 * _MIB
    unpacked: int = 500 * _MIB
    entries: int = 100_000

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> "Limits":
        if not (text := env.get(VARIABLE, "").strip()):
            return cls()
        try:
            size = int(text)
        except ValueError:
            raise TerminalError(f"{VARIABLE}: {text[:40]!r} is not a number of bytes") from None
        # To Flux, zero or less means no limit. No source may unpack to more than this, though.
        size = size if size > 0 else MAX_OPEN_BYTES
        return cls(compressed=max(cls.compressed, size), unpacked=size)


def too_large(what: str, limit: int) -> TerminalError:
    return TerminalError(
        f"the artifact {what} more than {limit} bytes; leave large files out with the source's"
        f" spec.ignore, or raise {VARIABLE} in the operator's environment"
    )
