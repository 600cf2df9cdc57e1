"""What `validate` checks in the fleet's kinds, beyond their fields."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from sealane.api.cluster import ClusterSpec
from sealane.api.fleet_release import FleetReleaseSpec
from sealane.api.kinds import CLUSTER, FLEET_RELEASE, ROLLOUT, ROLLOUT_SEQUENCE
from sealane.api.model import Json, Problem
from sealane.api.rollout_sequence import ClusterSelector, RolloutSequenceSpec
from sealane.base.errors import TerminalError
from sealane.base.text import some
from sealane.cli.api_errors import find_path
from sealane.cli.manifests import describe, home_of, is_a
from sealane.cli.offline import named, neighbours
from sealane.cli.offline.moulds import mould_of
from sealane.cli.offline.versions import check_offer, check_versions
from sealane.cli.text import note
from sealane.fleet.maintenance.calendar import calendar_of
from sealane.fleet.releases.templating import CompiledTemplate, MissingValue, Variables, layered
from sealane.fleet.sequences.assignment import ClusterView, assign
from sealane.kube.cel import compile_selector, compile_test
from sealane.kube.documents import Document
from sealane.kube.resources import CONFIG_MAPS
from sealane.registry import DEPLOYABLES

_REFERENCE = "${cluster."
_TEMPLATE = ("spec", "template")


def check_fleet(documents: Sequence[Document]) -> list[str]:
    """Takes documents that `read_manifests` has passed."""
    lines = []
    for document in documents:
        body = document.body
        if is_a(body, ROLLOUT_SEQUENCE):
            name = (body["spec"].get("availableVersionsFrom") or {}).get("name", "")
            listing = named(neighbours(documents, body), CONFIG_MAPS, name)
            lines += describe(document, check_sequence(body) + check_offer(body, listing))
        elif is_a(body, ROLLOUT):
            lines += describe(document, check_versions(body))
        elif is_a(body, CLUSTER):
            lines += describe(document, _check_cluster(body) + check_versions(body))
        elif is_a(body, FLEET_RELEASE):
            lines += describe(document, _check_release(body, neighbours(documents, body)))
    return lines


def check_sequence(body: Json) -> list[Problem]:
    spec, found = RolloutSequenceSpec.model_validate(body["spec"]), list[Problem]()
    selectors = {"spec.ignoredClustersSelector": spec.ignored_clusters_selector}
    for number, stage in enumerate(spec.stages):
        selectors[f"spec.stages[{number}].clusterSelector"] = stage.cluster_selector
        for index, check in enumerate(stage.checks):
            field = f"spec.stages[{number}].checks[{index}]"
            with _noting(body, found):
                CompiledTemplate(check.dump(), field)
                if check.object and _REFERENCE not in check.object.expression:
                    compile_test(check.object.expression, f"{field}.object.expression")
    for field, selector in selectors.items():
        with _noting(body, found):
            _compile(selector, field)
    return found


def _check_cluster(body: Json) -> list[Problem]:
    found: list[Problem] = []
    with _noting(body, found):
        calendar_of(_cluster_spec(body).maintenance)
    return found


def _check_release(body: Json, beside: list[Json]) -> list[Problem]:
    spec, found = FleetReleaseSpec.model_validate(body["spec"]), list[Problem]()
    with _noting(body, found):
        _compile(spec.cluster_selector, "spec.clusterSelector")
    with _noting(body, found):
        stencil = mould_of(body["metadata"]["name"], spec.template).stencil
    if found:
        return found
    clusters: dict[Problem, list[str]] = {}
    given = list(members(spec, beside))
    for variables, is_whole in given:
        faults: list[Problem] = []
        with _noting(body, faults), contextlib.suppress(*() if is_whole else [MissingValue]):
            faults += _check_child(spec.template.kind, stencil.fill(variables)["spec"])
        for fault in faults:
            clusters.setdefault(fault, []).append(variables.name)
    if not stencil.is_constant and not (given and all(is_whole for _, is_whole in given)):
        note(
            f"FleetRelease/{body['metadata']['name']}: not all references were checked; "
            "give its RolloutSequence, its Clusters and their ConfigMaps too"
        )
    unfilled = _check_child(spec.template.kind, spec.template.spec)
    always = [each for each in unfilled if _is_certain(body, each)]
    return always + [
        Problem(fault.path, f"{fault.message} (for Cluster {some(names)})")
        for fault, names in clusters.items()
        if fault not in always
    ]


def _check_child(name: str, spec: Any) -> list[Problem]:
    kind = DEPLOYABLES[name]
    head = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {}}
    problems = kind.validate(head | {"spec": spec})
    return [Problem((*_TEMPLATE, *each.path), each.message) for each in problems]


def _is_certain(body: Json, problem: Problem) -> bool:
    """Whether a fault of the unfilled template stays, whatever is filled in."""
    if _REFERENCE in problem.field:
        return False
    value: Any = body
    for part in problem.path:
        try:
            value = value[part]
        except (LookupError, TypeError):
            return _REFERENCE not in str(list(value) if isinstance(value, dict) else value)
    return problem.message.startswith("unknown field") or _REFERENCE not in str(value)


def members(release: FleetReleaseSpec, beside: list[Json]) -> Iterator[tuple[Variables, bool]]:
    """Each given Cluster of the release, and whether all its values are known."""
    found = named(beside, ROLLOUT_SEQUENCE, release.sequence_ref.name)
    if found is None:
        return
    sequence = RolloutSequenceSpec.model_validate(found["spec"])
    clusters = [ClusterView(_as_stored(each)) for each in beside if is_a(each, CLUSTER)]
    try:
        placed = assign(sequence, clusters).narrowed(release.cluster_selector)
    except TerminalError:
        return  # A faulty selector is reported where it is written.
    for cluster, stage in placed:
        maps = [named(beside, CONFIG_MAPS, each.name) for each in cluster.spec.values_from]
        data = [{k: v or "" for k, v in (m.get("data") or {}).items()} for m in maps if m]
        values = layered(sequence.values, sequence.stages[stage].values, *data, cluster.spec.values)
        yield Variables(cluster.name, cluster.labels, values), all(maps)


def _as_stored(body: Json) -> Json:
    labels = {key: value or "" for key, value in (body["metadata"].get("labels") or {}).items()}
    return body | {"metadata": body["metadata"] | {"namespace": home_of(body), "labels": labels}}


def _compile(selector: ClusterSelector | None, field: str) -> None:
    if selector:
        compile_selector(selector.label_selector, f"{field}.labelSelector").matches({})


@contextlib.contextmanager
def _noting(body: Json, found: list[Problem]) -> Iterator[None]:
    """The fleet's errors begin with the field that they are about."""
    try:
        yield
    except TerminalError as error:
        field, _, cause = error.message.partition(": ")
        found.append(Problem(find_path(body, field), cause))


def _cluster_spec(body: Json) -> ClusterSpec:
    return ClusterSpec.model_validate(body.get("spec") or {})
