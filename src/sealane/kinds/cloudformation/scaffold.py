"""Detects a CloudFormation template for `sealane init`, and writes its starter fields."""

import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from sealane.api.model import Json
from sealane.kube.manifest_files import read_file
from sealane.reconciler.scaffold import (
    Project,
    Scaffold,
    Starter,
    load_mapping,
    new_stack_note,
    yaml_string,
)

_TEMPLATE = re.compile(rb"""AWSTemplateFormatVersion|\bType["']?\s*:\s*["']?AWS::""")


class CloudFormationScaffold(Scaffold):
    looks_for = "CloudFormation template"

    def detect(self, directory: Path, all_project_files: Collection[str]) -> bool:
        return _find_template(directory) is not None

    def starter(self, project: Project) -> Starter:
        file, template = _find_template(project.directory) or ("template.yaml", {})
        declared = template.get("Parameters")
        parameters = declared if isinstance(declared, dict) else {}
        required = [name for name, each in parameters.items() if "Default" not in each]
        suffix = "-${cluster.name}" if project.fleet else ""
        fields = [
            f"templatePath: {yaml_string(posixpath.normpath(f'{project.path}/{file}'))}",
            f"stackName: {yaml_string(project.name + suffix)}",
            "interval: 10m",
        ]
        notes = [new_stack_note(project)]
        if required:
            fields.append("stackParameters:")
            fields += [f'  - {{key: {yaml_string(key)}, value: ""}}' for key in required]
            notes.append(f"give values to the parameters {', '.join(required)}")
        return Starter([*fields, "# region: us-east-1   # by default, AWS_REGION"], notes)


def _find_template(directory: Path) -> tuple[str, Json] | None:
    """Return the file name and content of the first template, preferring `template.*`."""
    for file in sorted(directory.iterdir(), key=lambda each: (each.stem != "template", each.name)):
        if file.suffix in (".yaml", ".yml", ".json", ".template") and file.is_file():
            data = read_file(file)
            if _TEMPLATE.search(data) and "Resources" in (template := load_mapping(data)):
                return file.name, template
    return None
