"""Reduces a chart to what decides its CRDs, so that Helm can list them without rendering."""

import gzip
import io
import re
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from sealane.kinds.helm.charts.chart import MAX_CHART_BYTES
from sealane.kinds.helm.render.cli import ReleaseError
from sealane.sources.flux.archive import CheckedHeader

_IN_A_CHART = r"[^/]+/(charts/[^/]+/)*"
_TEMPLATE = re.compile(_IN_A_CHART + "templates/")
_CRD = re.compile(_IN_A_CHART + "crds/")
_SUBCHART = re.compile(_IN_A_CHART + r"charts/[^/]+\.tgz$")


def crds_only(chart: Path, reduced: Path) -> bool:
    """Write the chart without its templates. Return False if it has no `crds/`. This blocks."""
    reducer = _Reducer()
    try:
        archive = reducer.reduce(chart.read_bytes())
    except (gzip.BadGzipFile, tarfile.TarError, zlib.error, EOFError, RecursionError):
        raise ReleaseError(
            "the chart, or an archive in its charts/, is damaged; package it again"
        ) from None
    if reducer.has_crds:
        reduced.write_bytes(archive)
    return reducer.has_crds


@dataclass
class _Reducer:
    has_crds: bool = False
    budget: int = MAX_CHART_BYTES

    def reduce(self, archive: bytes) -> bytes:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(archive)).read(self.budget + 1)
        self.budget -= len(unpacked)
        if self.budget < 0:
            raise ReleaseError(
                f"the chart and its subcharts unpack to more than {MAX_CHART_BYTES} bytes"
            )
        output = io.BytesIO()
        with (
            tarfile.open(fileobj=io.BytesIO(unpacked), mode="r:", tarinfo=CheckedHeader) as source,
            tarfile.open(fileobj=output, mode="w:gz", compresslevel=1) as copy,
        ):
            for member in source:
                name = member.name
                if (
                    member.isfile()
                    and not _TEMPLATE.match(name)
                    and (file := source.extractfile(member))
                ):
                    self.has_crds |= bool(_CRD.match(name))
                    data = self.reduce(file.read()) if _SUBCHART.match(name) else file.read()
                    header = tarfile.TarInfo(name)
                    header.size = len(data)
                    copy.addfile(header, io.BytesIO(data))
        return output.getvalue()
