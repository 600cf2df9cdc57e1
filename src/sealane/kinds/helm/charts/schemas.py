"""Detects a values schema that would make Helm read a file or a URL.

Helm follows references in `values.schema.json` with the operator's permissions, and quotes what it
read in its errors.
"""

import gzip
import io
import json
import re
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sealane.kinds.helm.charts.chart import MAX_CHART_BYTES
from sealane.sources.flux.archive import CheckedHeader

_SCHEMA, _ARCHIVE = "values.schema.json", ".tgz"
_REFERENCES = {"$ref", "$dynamicRef", "$recursiveRef"}
_BUILT_IN = re.compile(
    r"https?://json-schema\.org/(draft-0[467]/|draft/(2019-09|2020-12)/)?schema#?"
)


def has_external_refs(chart: Path) -> bool:
    """Check the chart and its subcharts; an unreadable one counts as unsafe. This call blocks."""
    try:
        budget = MAX_CHART_BYTES
        unread = [(_ARCHIVE, chart.read_bytes())]
        for name, data in unread:
            if name.endswith(_SCHEMA):
                json.loads(data, object_pairs_hook=_check)
                continue
            unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)).read(budget + 1)
            if (budget := budget - len(unpacked) - 1024) < 0:
                return True
            unread += _members(unpacked)
    except (OSError, ValueError, EOFError, RecursionError, tarfile.TarError, zlib.error):
        return True
    return False


def _check(pairs: list[tuple[str, Any]]) -> None:
    for key, value in pairs:
        if isinstance(value, str) and key in _REFERENCES and not value.startswith("#"):
            raise ValueError("a reference to another document")
        if isinstance(value, str) and key == "$schema" and not _BUILT_IN.fullmatch(value):
            raise ValueError("a meta-schema that Helm would fetch")


def _members(unpacked: bytes) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fileobj=io.BytesIO(unpacked), mode="r:", tarinfo=CheckedHeader) as tar:
        for member in tar:
            # Helm normalizes file names first, so a substring match is the safe test.
            kind = next((each for each in (_SCHEMA, _ARCHIVE) if each in member.name), None)
            if kind and member.isfile() and (file := tar.extractfile(member)):
                yield kind, file.read()
