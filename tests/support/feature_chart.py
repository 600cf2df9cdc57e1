"""A chart that uses the features of Helm that an installer has to get right."""

import json

from sealane.kube import yaml
from tests.support.charts import chart_files
from tests.support.manifests import crd, deployment, manifest
from tests.support.side_by_side import FAILS

_POD = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "example/hook"}]}
_BODIES = {
    "Job": {"apiVersion": "batch/v1", "spec": {"template": {"spec": _POD}}},
    # The chart makes this account. The default one may not exist yet.
    "Pod": {"spec": _POD | {"serviceAccountName": "web"}},
    "ConfigMap": {"data": {"revision": "{{ .Release.Revision }}"}},
    "Secret": {"stringData": {"revision": "{{ .Release.Revision }}"}},
    "ServiceAccount": {},
}

_FACTS = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: facts
  labels: {chart: {{ .Chart.Name }}-{{ .Chart.Version }}}
data:
  release: {{ toJson .Release | quote }}
  values: {{ toJson .Values | quote }}
  kubernetes: {{ .Capabilities.KubeVersion.Version }}
  widgets: "{{ .Capabilities.APIVersions.Has "GROUP/v1/Widget" }}"
  cacheWidgets: "{{ .Capabilities.APIVersions.Has "cache.GROUP/v1" }}"
  searchWidgets: "{{ .Capabilities.APIVersions.Has "search.GROUP/v1" }}"
  file: {{ .Files.Get "files/motd" | quote }}
  {{- $old := lookup "v1" "ConfigMap" .Release.Namespace "facts" }}
  revisions: "{{ dig "data" "revisions" "" $old }}{{ .Release.Revision }},"
"""

_SECRET = """\
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {user: {{ b64enc "admin" }}}
stringData: {colour: {{ .Values.colour }}}
"""

_SPARSE = """\
---
# Only a comment.
---
{{ if false }}never{{ end }}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
  labels:
  creationTimestamp: null
spec:
  clusterIP:
  selector: {app: web}
  ports: [{port: 80, targetPort: null}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scalars}
data:
  empty: ""
  emoji: ⛵
  html: <a href="x">&</a>
  block: |
    ---
    not a document
---
"""

_LIST = """\
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: revision-{{ .Release.Revision }}}}
"""

# Helm joins the notes of subcharts in a random order, so all charts have the same.
_NOTES = "This is revision {{ .Release.Revision }}.\n"


def hook(kind, name, events, weight=None, policy=None, fails=False):
    given = {"hook": events, "hook-weight": weight, "hook-delete-policy": policy}
    annotations = {f"helm.sh/{key}": str(value) for key, value in given.items() if value}
    annotations |= {FAILS: "true"} if fails else {}
    return manifest(kind, name, annotations=annotations) | _BODIES[kind]


def documents(*objects):
    return "".join(f"---\n{json.dumps(each, indent=1)}\n" for each in objects)


def _only_if(value, *objects):
    return f"{{{{ if .Values.{value} }}}}\n{documents(*objects)}{{{{ end }}}}\n"


def _hooks():
    before = "pre-install,pre-upgrade,pre-rollback"
    return documents(
        hook("Job", "migrate", before, 10, "before-hook-creation,hook-succeeded"),
        hook("ConfigMap", "z-first", before, -5),
        # Hooks of one weight go by name, and then by kind.
        hook("ConfigMap", "runner", before, 2, "hook-succeeded,hook-failed"),
        hook("ServiceAccount", "runner", before, 2, "hook-succeeded,hook-failed"),
        hook("Secret", "a-token", before, 2),
        hook("ConfigMap", "installed", "post-install"),
        hook("Pod", "announce", "post-install, post-upgrade", 1, "hook-succeeded"),
        hook("ConfigMap", "rolled-back", "post-rollback"),
        hook("Job", "back-up", "pre-delete", policy="hook-succeeded"),
        hook("ConfigMap", "farewell", "post-delete"),
        hook("Pod", "probe", "test", 1),
        hook("ConfigMap", "probe-settings", "test-success", policy="hook-succeeded"),
    )


def _subchart(name, group):
    templates = {
        "widget.yaml": documents(
            manifest("Widget", name, f"{name}.{group}/v1", spec={"zone": "{{.Values.global.zone}}"})
        ),
        "hook.yaml": documents(hook("ConfigMap", f"{name}-ready", "post-install,post-upgrade")),
        "NOTES.txt": _NOTES,
    }
    files = chart_files(name, "0.1.0", templates, under=f"charts/{name}")
    return files | {f"charts/{name}/crds/widgets.yaml": yaml.dump(crd(f"{name}.{group}"))}


def feature_chart(group, version="1.0.0", **more_templates):
    """Its CRDs are in the API group `group`, and those of its subcharts in groups under that."""
    keep = {"helm.sh/resource-policy": "keep"}
    templates = {
        "facts.yaml": _FACTS.replace("GROUP", group),
        "secret.yaml": _SECRET,
        "sparse.yaml": _SPARSE,
        "empty.yaml": "",
        "list.yaml": _LIST,
        "widget.yaml": documents(
            manifest("Widget", "main", f"{group}/v1", spec={"colour": "{{ .Values.colour }}"})
        ),
        "web.yaml": _only_if("web", deployment("web")),
        "extras.yaml": _only_if(
            "extras", manifest("ConfigMap", "extra"), manifest("ConfigMap", "kept", "v1", keep)
        ),
        "archive.yaml": documents(manifest("ConfigMap", "archive", "v1", keep)),
        "hooks.yaml": _hooks(),
        "NOTES.txt": _NOTES,
    } | {f"{name}.yaml": text for name, text in more_templates.items()}
    values = {
        "colour": "grey",
        "size": 1,
        "web": True,
        "extras": True,
        "global": {"zone": "north"},
        "cache": {"enabled": True},
        "search": {"enabled": False},
    }
    subcharts = ("cache", "search")
    needs = [{"name": n, "version": "0.1.0", "condition": f"{n}.enabled"} for n in subcharts]
    files = chart_files("features", version, templates, values, appVersion="7", dependencies=needs)
    files |= {"crds/widgets.yaml": yaml.dump(crd(group)), "files/motd": "Welcome\n"}
    files["values.schema.json"] = json.dumps({"properties": {"colour": {"type": "string"}}})
    return files | _subchart("cache", group) | _subchart("search", group)
