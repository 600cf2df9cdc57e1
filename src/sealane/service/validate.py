"""Checks manifests with no cluster: their fields, the fleet's rules, and what they would apply."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic import ValidationError

from sealane.api.cluster import ClusterSpec
from sealane.api.fleet_release import FleetReleaseSpec
from sealane.api.kinds import CLUSTER, FLEET_RELEASE, ROLLOUT, ROLLOUT_SEQUENCE, Kind, problems
from sealane.api.model import Json, Problem
from sealane.api.rollout_sequence import ClusterSelector, RolloutSequenceSpec
from sealane.base.errors import FieldError, TerminalError
from sealane.base.text import some
from sealane.fleet.maintenance.calendar import calendar_of
from sealane.fleet.maintenance.freeze import freezes_of
from sealane.fleet.releases.children import ChildTemplate
from sealane.fleet.releases.templating import CompiledTemplate, MissingValue
from sealane.fleet.upgrades.available_versions import version_gap
from sealane.fleet.upgrades.cluster_versions import parse_list, parse_versions
from sealane.fleet.upgrades.versions import parse_version
from sealane.kube.cel import compile_selector, compile_test
from sealane.kube.manifest_files import describe, find_object, in_same_namespace, is_a, name_of
from sealane.kube.resources import CONFIG_MAPS
from sealane.registry import ADAPTERS
from sealane.service.manifests import find_path, read_manifests
from sealane.service.offline import RenderOptions, cluster_variables, minor_values, offline_session
from sealane.service.validate_addons import check_addons

_REFERENCE = "${cluster."
_Warn = Callable[[str], None]


async def validate_files(paths: Sequence[str], options: RenderOptions) -> tuple[int, list[int]]:
    """Count the objects, and what each rendered one would apply. Or raise with every problem."""
    documents, warn = read_manifests(paths, outcome="nothing was rendered"), options.warn
    objects, results = [each.body for each in documents], []
    with offline_session(options) as session:
        session.load(objects)
        selected = [each for each in documents if session.is_selected(each.body)]
        for document in selected:
            name = name_of(document.body)
            if (root := session.source_root(document.file)) is None:
                warn(f"{name}: not rendered, as it is in no git checkout; give --source-dir")
                continue
            results.append(await session.render(document, root))
            if results[-1].placeholder:
                warn(f"{name}: there is no age key, so encrypted values are not checked")
        if options.source and not selected:
            kinds = " or ".join(session.renderers)
            warn(f"no {kinds} uses the source {options.source}, so nothing was rendered")
        found = [line for d in documents for line in describe(d, _check(d.body, objects, warn))]
        found += [problem for each in results for problem in each.problems]
        session.raise_problems(list(dict.fromkeys(found)), "correct them, and check again")
    return len(documents), [len(each.objects) for each in results]


def _check(body: Json, objects: list[Json], warn: _Warn) -> list[Problem]:
    """Check the rules of the fleet's kinds that their schemas cannot express."""
    if is_a(body, ROLLOUT_SEQUENCE):
        versions = _check_versions(body) or _check_available_versions(body, objects, warn)
        return check_sequence(body) + versions
    if is_a(body, FLEET_RELEASE):
        return _check_release(body, in_same_namespace(objects, body), warn)
    found = _check_versions(body) if is_a(body, CLUSTER) or is_a(body, ROLLOUT) else []
    if is_a(body, CLUSTER):
        with _collect(body, found):
            calendar_of(ClusterSpec.model_validate(body.get("spec") or {}).maintenance)
    return found


def check_sequence(body: Json) -> list[Problem]:
    """Check a RolloutSequence's selectors, exclusions and checks."""
    spec, found = RolloutSequenceSpec.model_validate(body["spec"]), list[Problem]()
    selectors = {"spec.ignoredClustersSelector": spec.ignored_clusters_selector}
    with _collect(body, found):
        freezes_of(spec.exclusions, "")
    for number, stage in enumerate(spec.stages):
        selectors[f"spec.stages[{number}].clusterSelector"] = stage.cluster_selector
        for index, check in enumerate(stage.checks):
            field = f"spec.stages[{number}].checks[{index}]"
            with _collect(body, found):
                CompiledTemplate(check.dump(), field)
                if check.object and _REFERENCE not in check.object.expression:
                    compile_test(check.object.expression, f"{field}.object.expression")
    for field, selector in selectors.items():
        with _collect(body, found):
            _compile_selector(selector, field)
    return found


def _check_versions(body: Json) -> list[Problem]:
    """Check the Kubernetes versions in a RolloutSequence, a Cluster or a Rollout."""
    spec, found = body.get("spec") or {}, []
    texts: dict[tuple[str | int, ...], str] = {
        ("availableVersions", n): text for n, text in enumerate(spec.get("availableVersions") or ())
    }
    if initial := spec.get("initialVersion"):
        texts["initialVersion",] = initial
    if upgrade := spec.get("versionUpgrade"):
        texts["versionUpgrade", "desiredVersion"] = upgrade["desiredVersion"]
    for path, text in texts.items():
        try:
            parse_version(text)
        except ValueError as error:
            found.append(Problem(("spec", *path), str(error)))
    return found


def _check_available_versions(body: Json, objects: list[Json], warn: _Warn) -> list[Problem]:
    """Check that a sequence's available versions can be read, skip no minor, and have add-ons."""
    spec = RolloutSequenceSpec.model_validate(body["spec"])
    versions, path = parse_versions(spec.available_versions, ""), ("spec", "availableVersions")
    nearby = in_same_namespace(objects, body)
    if ref := spec.available_versions_from:
        path, where = ("spec", "availableVersionsFrom"), f"ConfigMap {ref.name}"
        config_map = find_object(nearby, CONFIG_MAPS, ref.name)
        if config_map is None:
            warn(f"{name_of(body)}: to check its available versions, give {where}")
            return check_addons(body, nearby, versions, warn)
        if not isinstance(text := (config_map.get("data") or {}).get(ref.key), str):
            cause = f"{where} has no text under the key {ref.key}; add it, in quotes"
            return [Problem(path, cause)]
        try:
            versions += parse_list(text, where)
        except TerminalError as error:
            return [Problem(path, error.message)]
    gaps = [Problem(path, gap)] if (gap := version_gap(versions)) else []
    return gaps + check_addons(body, nearby, versions, warn)


def _check_release(body: Json, nearby: list[Json], warn: _Warn) -> list[Problem]:
    """Check a FleetRelease's template as written, and as filled in for each known Cluster."""
    spec, found = FleetReleaseSpec.model_validate(body["spec"]), list[Problem]()
    adapter = ADAPTERS[spec.template.kind]
    with _collect(body, found):
        _compile_selector(spec.cluster_selector, "spec.clusterSelector")
    with _collect(body, found):
        template = ChildTemplate(body["metadata"]["name"], spec.template, adapter.inspector())
    if found:
        return found
    failing: dict[Problem, list[str]] = {}
    table = minor_values(body["metadata"]["name"], spec, nearby) or {"": {}}
    clusters = [(m, *each) for m in table for each in cluster_variables(spec, nearby, table[m])]
    for minor, variables, complete in clusters:
        invalid: list[Problem] = []
        with _collect(body, invalid), contextlib.suppress(*() if complete else [MissingValue]):
            invalid += _check_child(adapter.kind, template.compiled.fill(variables)["spec"])
        for problem in invalid:
            failing.setdefault(problem, []).append(variables.name + (minor and f" at {minor}"))
    if not (template.compiled.is_constant or (clusters and all(each for *_, each in clusters))):
        warn(
            f"{name_of(body)}: not all references were checked; "
            "give its RolloutSequence, its Clusters and their ConfigMaps too"
        )
    everywhere = [
        problem
        for problem, unknown_field in _check_child(adapter.kind, spec.template.spec).items()
        if _REFERENCE not in problem.field
        and (unknown_field or not _depends_on_reference(body, problem))
    ]
    return everywhere + [
        Problem(problem.path, f"{problem.message} (for Cluster {some(names)})")
        for problem, names in failing.items()
        if problem not in everywhere
    ]


def _check_child(kind: Kind, spec: Any) -> dict[Problem, bool]:
    """Return each problem in a child's spec, and whether it is about an unknown field."""
    body = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {}, "spec": spec}
    try:
        kind.model.model_validate(body)
    except ValidationError as error:
        unknown = (each["type"] == "extra_forbidden" for each in error.errors())
        return dict(zip(problems(kind.model, error, "spec", "template"), unknown, strict=True))
    return {}


def _depends_on_reference(body: Json, problem: Problem) -> bool:
    """Say whether filling in a `${cluster.…}` reference could remove the problem."""
    value: Any = body
    for part in problem.path:
        try:
            value = value[part]
        except (LookupError, TypeError):
            return _REFERENCE in str(list(value) if isinstance(value, dict) else value)
    return _REFERENCE in str(value)


def _compile_selector(selector: ClusterSelector | None, field: str) -> None:
    if selector:
        compile_selector(selector.label_selector, f"{field}.labelSelector").matches({})


@contextlib.contextmanager
def _collect(body: Json, found: list[Problem]) -> Iterator[None]:
    """Add a TerminalError to `found` instead of raising it."""
    try:
        yield
    except FieldError as error:
        found.append(Problem(find_path(body, error.field), error.cause))
    except TerminalError as error:
        found.append(Problem((), error.message))
