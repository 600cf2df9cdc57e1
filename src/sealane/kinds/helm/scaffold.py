"""Detects a Helm chart for `sealane init`, and writes a ChartRelease's starter fields."""

import re

from sealane.reconciler.scaffold import (
    CLUSTER_SCOPED_KIND,
    Project,
    Scaffold,
    Starter,
    manifest_contents,
    yaml_string,
)

# A chart's templates are not valid YAML, so their kinds are found line by line.
_KIND_LINE = re.compile(rb"(?m)^kind: *(\w+)")


class ChartScaffold(Scaffold):
    looks_for = "Chart.yaml"
    project_files = ("Chart.yaml",)

    def starter(self, project: Project) -> Starter:
        contents = manifest_contents(project.directory)
        kinds = (kind.decode() for data in contents for kind in _KIND_LINE.findall(data))
        name, chart = yaml_string(project.name), yaml_string(project.path)
        fields = [f"name: {name}", f"chart: {chart}", "values: {}"]
        return Starter(fields, one_per_cluster=any(map(CLUSTER_SCOPED_KIND.fullmatch, kinds)))
