"""Small charts of our own, as files to commit or as archives to publish."""

import gzip
import io
import tarfile

from sealane.kube import yaml

CONFIG_MAP = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  chart: {{ .Chart.Name }}-{{ .Chart.Version }}
  {{- range $key, $value := .Values.data }}
  {{ $key }}: {{ $value | quote }}
  {{- end }}
"""


def chart_files(name="app", version="1.0.0", templates=None, values=None, *, under="", **metadata):
    """The paths and texts of a chart, in the directory `under`. `metadata` goes in Chart.yaml.

    `templates` maps names in `templates/` to texts. By default there is one ConfigMap, named after
    the release, with the chart's name and version under `chart`, and all of the value `data`.
    """
    templates = {"config.yaml": CONFIG_MAP} if templates is None else templates
    files = {
        "Chart.yaml": yaml.dump({"apiVersion": "v2", "name": name, "version": version, **metadata}),
        "values.yaml": values if isinstance(values, str) else yaml.dump(values or {}),
        **{f"templates/{path}": text for path, text in templates.items()},
    }
    return {f"{under}/{path}".lstrip("/"): text for path, text in files.items()}


def package(files):
    """The archive of a chart whose Chart.yaml is at the top of `files`. Always the same bytes."""
    name, plain = yaml.load(files["Chart.yaml"])["name"], io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as tar:
        for path, text in files.items():
            data = text.encode() if isinstance(text, str) else text
            member = tarfile.TarInfo(f"{name}/{path}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return gzip.compress(plain.getvalue(), mtime=0)
