"""The files and objects of the apps that hold data, on a Cluster of their own. No I/O."""

import json
from collections.abc import Iterable

from chaos.apps import chaos_sequence
from sealane.api.model import Json
from sealane.kube.readiness import SKIP_AWAIT
from tests.support.charts import chart_files
from tests.support.drivers import SOURCE
from tests.support.fleet import release, stage
from tests.support.manifests import config_map, crd, manifest

CLUSTER, MEMBER = "data", "east"
PARENT, PLATFORM, LEDGER = "parent", "platform", "ledger"
HOLDERS = {"ManifestSet": "holder-set", "ChartRelease": "holder-chart"}
GROUP, SHARED = "chaos.example.com", "shared"
_RBAC = "rbac.authorization.k8s.io"
# The members run no controller that would bind a volume.
_UNWATCHED = {SKIP_AWAIT: "true"}
_ACCESS = {"accessModes": ["ReadWriteOnce"]}

Files = dict[str, str]


def hub_objects(hub_namespace: str, namespace: str) -> list[Json]:
    """Return what is applied to the hub. `namespace` is the Cluster's."""
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": PARENT, "namespace": hub_namespace}],
    }
    parent = {"sourceRef": SOURCE, "path": PARENT, "serviceAccountName": PARENT}
    healthy = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": LEDGER}
    healthy["expression"] = "object.data.health == 'good'"
    check = {"name": "health", "interval": "1s", "object": healthy}
    only = stage(CLUSTER, fleetProjects=[f"projects/{CLUSTER}"], checks=[check], soakDuration="1s")
    return [
        manifest("ServiceAccount", PARENT),
        manifest("RoleBinding", PARENT, f"{_RBAC}/v1", **binding),
        manifest("ManifestSet", PARENT, "sealane.dev/v1", spec=parent),
        _owner("ManifestSet", PLATFORM, path=PLATFORM),
        _owner("ManifestSet", HOLDERS["ManifestSet"], path=HOLDERS["ManifestSet"]),
        _owner("ChartRelease", HOLDERS["ChartRelease"], chart=HOLDERS["ChartRelease"]),
        chaos_sequence(only, name=LEDGER, onFailure="Rollback"),
        release(LEDGER, sequenceRef={"name": LEDGER}),
    ]


def foreign_objects(namespace: str) -> list[Json]:
    """Return what someone else makes. Each is all that protects the Namespace, or the CRD."""
    return [
        _claim("foreign", SHARED),
        manifest("Widget", "foreign", f"{GROUP}/v1", None, namespace),
    ]


def parent_files(child: str) -> Files:
    """The parent applies one set, which has the same path under any name."""
    return {
        f"{PARENT}/all.yaml": _text([_owner("ManifestSet", child, path="db")]),
        "db/all.yaml": _text([_claim("db"), _volume("db"), config_map("db")]),
    }


def holder_files(holder: str) -> Files:
    """The owner of the kind `holder` has the objects that move."""
    moving = [_claim("moving"), config_map("moving")]
    texts = {
        kind: _text([config_map(name), *(moving if kind == holder else ())])
        for kind, name in HOLDERS.items()
    }
    chart = chart_files(
        templates={"all.yaml": texts["ChartRelease"]}, under=HOLDERS["ChartRelease"]
    )
    return {f"{HOLDERS['ManifestSet']}/all.yaml": texts["ManifestSet"], **chart}


def platform_files(*, whole: bool) -> Files:
    leaving = [manifest("Namespace", SHARED), crd(GROUP), _claim(PLATFORM), _volume(PLATFORM)]
    return {f"{PLATFORM}/all.yaml": _text([config_map(PLATFORM), *(leaving if whole else ())])}


def ledger_files(claims: int, version: int, health: str) -> Files:
    settings = config_map(LEDGER, health=health, version=str(version))
    objects = [settings, *(_claim(f"{LEDGER}-{n + 1}") for n in range(claims))]
    return {f"{LEDGER}/all.yaml": _text(objects)}


def _owner(kind: str, name: str, **spec: str) -> Json:
    where = {"sourceRef": SOURCE, "clusterRef": {"name": CLUSTER}}
    return manifest(kind, name, "sealane.dev/v1", spec=where | spec)


def _claim(name: str, namespace: str | None = None) -> Json:
    spec = _ACCESS | {"resources": {"requests": {"storage": "1Gi"}}}
    return manifest("PersistentVolumeClaim", name, "v1", _UNWATCHED, namespace, spec=spec)


def _volume(name: str) -> Json:
    spec = _ACCESS | {"capacity": {"storage": "1Gi"}, "hostPath": {"path": f"/volumes/{name}"}}
    return manifest("PersistentVolume", name, "v1", _UNWATCHED, spec=spec)


def _text(objects: Iterable[Json]) -> str:
    return "\n---\n".join(map(json.dumps, objects))
