"""Checks, before a minor upgrade, whether anything uses an API version that it removes."""

import asyncio
import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from sealane.api.provider import Provider
from sealane.base.key import Key, key_of
from sealane.base.text import some
from sealane.fleet.deps import FleetDeps
from sealane.fleet.index import FleetIndex
from sealane.fleet.sequences.assignment import ClusterView
from sealane.fleet.upgrades.versions import Minor, read_version
from sealane.kube.errors import ApiError
from sealane.runtime.context import classify_error
from sealane.runtime.reader import Reader

_METRIC = b"apiserver_requested_deprecated_apis{"
_LABEL = re.compile(r'(\w+)="([^"\\]{0,253})"')
_TTL, _RETRY = 300.0, 30.0
_AT_ONCE = 8

# The API versions that each Kubernetes minor stops serving, for the kinds that can be stored. They
# are from the `APILifecycleRemoved` functions in k8s.io/api at 1.37 beta. Those of later minors
# are upstream's plan, which may slip.
_VALIDATING = "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"
_MUTATING = "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding"
_DEVICES = "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice"
_REMOVED = {
    16: {
        "extensions/v1beta1": "DaemonSet Deployment NetworkPolicy PodSecurityPolicy ReplicaSet",
        "apps/v1beta1": "*",
        "apps/v1beta2": "*",
    },
    22: {
        "admissionregistration.k8s.io/v1beta1": (
            "MutatingWebhookConfiguration ValidatingWebhookConfiguration"
        ),
        "apiextensions.k8s.io/v1beta1": "*",
        "apiregistration.k8s.io/v1beta1": "*",
        "certificates.k8s.io/v1beta1": "CertificateSigningRequest",
        "coordination.k8s.io/v1beta1": "Lease",
        "extensions/v1beta1": "Ingress",
        "networking.k8s.io/v1beta1": "Ingress IngressClass",
        "rbac.authorization.k8s.io/v1beta1": "*",
        "scheduling.k8s.io/v1beta1": "PriorityClass",
        "storage.k8s.io/v1beta1": "CSIDriver CSINode StorageClass VolumeAttachment",
    },
    24: {"storage.k8s.io/v1alpha1": "CSIStorageCapacity VolumeAttachment"},
    25: {
        "autoscaling/v2beta1": "*",
        "batch/v1beta1": "*",
        "discovery.k8s.io/v1beta1": "*",
        "events.k8s.io/v1beta1": "*",
        "node.k8s.io/v1beta1": "*",
        "policy/v1beta1": "*",
    },
    26: {"autoscaling/v2beta2": "*", "flowcontrol.apiserver.k8s.io/v1beta1": "*"},
    27: {"storage.k8s.io/v1beta1": "CSIStorageCapacity"},
    29: {"flowcontrol.apiserver.k8s.io/v1beta2": "*"},
    32: {
        "admissionregistration.k8s.io/v1alpha1": _VALIDATING,
        "flowcontrol.apiserver.k8s.io/v1beta3": "*",
    },
    34: {"admissionregistration.k8s.io/v1beta1": _VALIDATING},
    35: {"storage.k8s.io/v1alpha1": "VolumeAttributesClass"},
    37: {
        "certificates.k8s.io/v1alpha1": "ClusterTrustBundle",
        "networking.k8s.io/v1beta1": "IPAddress ServiceCIDR",
        "storage.k8s.io/v1beta1": "VolumeAttributesClass",
    },
    38: {
        "admissionregistration.k8s.io/v1alpha1": _MUTATING,
        "coordination.k8s.io/v1alpha2": "LeaseCandidate",
        "resource.k8s.io/v1beta1": _DEVICES,
    },
    39: {
        "coordination.k8s.io/v1beta1": "LeaseCandidate",
        "resource.k8s.io/v1alpha3": "DeviceTaintRule",
        "resource.k8s.io/v1beta2": _DEVICES,
    },
    40: {
        "admissionregistration.k8s.io/v1beta1": _MUTATING,
        "certificates.k8s.io/v1beta1": "ClusterTrustBundle PodCertificateRequest",
        "storagemigration.k8s.io/v1beta1": "StorageVersionMigration",
    },
    42: {
        "resource.k8s.io/v1alpha3": "ResourcePoolStatusRequest",
        "resource.k8s.io/v1beta2": "DeviceTaintRule",
    },
    43: {
        "lifecycle.k8s.io/v1alpha1": "Eviction EvictionRequest",
        "scheduling.k8s.io/v1beta1": "PodGroup Workload",
    },
}
_BY_KIND = {
    (api_version, kind): Minor(1, minor)
    for minor, versions in _REMOVED.items()
    for api_version, kinds in versions.items()
    for kind in kinds.split()
}


@dataclass(frozen=True)
class _Result:
    why: str
    needs_user: bool
    expires: float


class Preflights:
    """For one sequence's clusters."""

    def __init__(self, deps: FleetDeps, sequence: Key) -> None:
        self._mgr, self._connector, self._index = deps.mgr, deps.connector, deps.index
        self._namespace = sequence.namespace
        self._enqueue = partial(deps.mgr.queues.enqueue, sequence)
        self._results: dict[tuple[str, Minor], _Result] = {}
        self._in_flight: set[tuple[str, Minor]] = set()
        self._semaphore = asyncio.Semaphore(_AT_ONCE)

    @property
    def busy(self) -> bool:
        return bool(self._in_flight)

    def check(self, cluster: str, minor: Minor) -> tuple[str, bool] | None:
        """Return the cached result, and fetch in the background if it is stale. See `Preflight`."""
        if found := preflight_deployed(self._index, self._namespace, cluster, minor):
            return found
        known = self._results.get((cluster, minor))
        stale = known is None or known.expires <= self._mgr.clock.monotonic()
        if stale and (cluster, minor) not in self._in_flight:
            self._in_flight.add((cluster, minor))
            self._mgr.tasks.spawn(self._fetch(cluster, minor))
        if known and known.why:
            return known.why, known.needs_user
        return ("asking its API server for uses of removed APIs", False) if stale else None

    async def _fetch(self, cluster: str, minor: Minor) -> None:
        key, clock = Key("Preflight", self._namespace, f"{cluster}/{minor}"), self._mgr.clock
        reader, why, needs_user = Reader(self._mgr, key), "", True
        try:
            spec = ClusterView(self._index.all("Cluster", self._namespace)[cluster]).spec
            async with self._semaphore:
                client = (await self._connector.resolve(reader, spec, Provider())).client
                lines = await client.prober.lines("/metrics", _METRIC)
            if used := requested_apis(lines, minor):
                why = (
                    f"{minor} removes {some(used, 3, 200)}, which something has requested since "
                    "its API server started; find that in the audit log, and restart the server"
                )
        except Exception as error:
            needs_user = isinstance(error, ApiError) and error.code in (403, 404)
            hint = "; grant `get` on /metrics" if needs_user else ""
            cause = classify_error(error, reader.redactor).message
            why = f"its metrics cannot be read: {cause}{hint}"
        finally:
            self._in_flight.discard((cluster, minor))
            self._mgr.tracker.keep_only(key, set())
        now = clock.monotonic()
        if not self._in_flight:
            self._results = {k: a for k, a in self._results.items() if a.expires > now - _TTL}
        expires = now + (_RETRY if why else _TTL)
        self._results[cluster, minor] = _Result(reader.redact(why), needs_user, expires)
        if why:
            clock.call_later(_RETRY, self._enqueue)
        self._enqueue()


def preflight_deployed(
    index: FleetIndex, namespace: str, cluster: str, minor: Minor
) -> tuple[str, bool] | None:
    """Check the inventories of our own deployables, which needs no request."""
    used = []
    for obj in index.deployed_on(namespace, cluster):
        for entry in (obj.get("status") or {}).get("inventory", ()):
            api_version, kind = entry["apiVersion"], entry["kind"]
            gone = _BY_KIND.get((api_version, kind)) or _BY_KIND.get((api_version, "*"))
            for name in entry["names"] if gone and gone <= minor else ():
                where = "/".join(filter(None, (entry.get("namespace"), name)))
                used.append(f"{kind} {where} ({api_version}) in {key_of(obj)}")
    why = f"{minor} removes the API of {some(used, 2, 300)}; move to a newer one"
    return (why, True) if used else None


def requested_apis(lines: Iterable[str], minor: Minor) -> list[str]:
    found = set()
    for line in lines:
        labels = dict(_LABEL.findall(line))
        gone = read_version(labels.get("removed_release"))
        with contextlib.suppress(ValueError):
            if gone and gone.minor <= minor and float(line.rpartition("}")[2].split()[0]):
                api = "/".join(filter(None, (labels.get("group"), labels.get("version"))))
                found.add(f"{labels.get('resource', '')} ({api})")
    return sorted(found)
