"""What `render` and `validate` share: their options, and local files in place of a hub."""

import contextlib
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sealane.api.fleet_release import FleetReleaseSpec
from sealane.api.kinds import CLUSTER, ROLLOUT_SEQUENCE
from sealane.api.model import Json
from sealane.api.rollout_sequence import RolloutSequenceSpec
from sealane.base.errors import TerminalError
from sealane.fleet.releases.templating import Variables, layered
from sealane.fleet.sequences.assignment import ClusterView, assign
from sealane.fleet.upgrades.model import COMPONENTS
from sealane.fleet.upgrades.versions import parse_version, read_version
from sealane.fleet.upgrades.versions_configmap import config_map_name
from sealane.kube.documents import Document
from sealane.kube.manifest_files import find_object, is_a, namespace_of
from sealane.kube.resources import CONFIG_MAPS
from sealane.reconciler.offline import OfflineContext, OfflineRenderer, RenderResult
from sealane.registry import ADAPTERS, KINDS, source_of
from sealane.service.manifests import invalid_manifests
from sealane.service.source_names import is_named, unique_names
from sealane.sources.cache import DiskCache
from sealane.sources.working_copy import WorkingCopy, checkout_of
from sealane.tools.toolbox import Toolbox


@dataclass(frozen=True, repr=False)
class RenderOptions:
    warn: Callable[[str], None]
    """Receives warnings, and the progress of tool installs."""
    source_dir: Path | None = None
    """The source's files. The default is the git checkout that contains each manifest."""
    source: str | None = None
    """Render only the objects that use this source."""
    variables: Mapping[str, str] = field(default_factory=dict)
    age_keys: Sequence[str] = ()
    """The texts of age key files."""
    show_secrets: bool = False


class OfflineSession:
    """Renders the objects of one request, each through its kind's offline renderer."""

    def __init__(self, options: RenderOptions, cache: DiskCache) -> None:
        self.options = options
        toolbox = Toolbox(progress=options.warn)
        self.ctx = OfflineContext(
            cache, toolbox, KINDS, options.warn, options.variables, options.age_keys
        )
        self.renderers = {
            name: renderer
            for name, adapter in ADAPTERS.items()
            if (renderer := adapter.offline_renderer())
        }
        self._working_copies: dict[Path, WorkingCopy] = {}

    def load(self, objects: Sequence[Json]) -> None:
        """Use these valid objects as the hub's, with the ConfigMaps that an operator would add."""
        self.ctx.objects = [*objects, *_versions_config_maps(objects)]
        if wanted := self.options.source:
            sources = {source_of(_as_stored(body)) for body in objects if self.is_selected(body)}
            if len(names := unique_names(filter(None, sources))) > 1:
                self.ctx.warn(f"{wanted} matches several sources; give one of {', '.join(names)}")

    def renderer_of(self, body: Json) -> OfflineRenderer | None:
        renderer = self.renderers.get(body["kind"])
        return renderer if renderer and is_a(body, ADAPTERS[body["kind"]].kind) else None

    def is_selected(self, body: Json) -> bool:
        """Say whether the object's kind can be rendered, and it uses the chosen source."""
        if not self.renderer_of(body):
            return False
        source, wanted = source_of(_as_stored(body)), self.options.source
        return wanted is None or (source is not None and is_named(source, wanted))

    def source_root(self, file: str) -> Path | None:
        return self.options.source_dir or checkout_of(Path("." if file == "<stdin>" else file))

    def working_copy(self, root: Path) -> WorkingCopy:
        if root not in self._working_copies:
            self._working_copies[root] = WorkingCopy(root, self.ctx.cache)
        return self._working_copies[root]

    async def render(self, document: Document, root: Path) -> RenderResult:
        renderer = self.renderers[document.body["kind"]]
        return await renderer.render(self.ctx, document, self.working_copy(root))

    def raise_problems(self, problems: Sequence[str], outcome: str) -> None:
        """Raise InvalidInput if there are any problems, with secret values masked."""
        if problems:
            raise invalid_manifests(list(map(self.ctx.redactor.redact, problems)), outcome)


@contextlib.contextmanager
def offline_session(options: RenderOptions) -> Iterator[OfflineSession]:
    with tempfile.TemporaryDirectory(prefix="sealane-") as scratch:
        yield OfflineSession(options, DiskCache(Path(scratch)))


def minor_values(name: str, release: FleetReleaseSpec, nearby: list[Json]) -> dict[str, Json]:
    """Return a release's values by Kubernetes minor, if its sequence has it as an add-on."""
    found = find_object(nearby, ROLLOUT_SEQUENCE, release.sequence_ref.name)
    return RolloutSequenceSpec.model_validate(found["spec"]).minor_values(name) if found else {}


def assumed_minor(minors: Collection[str], cluster: str, nearby: list[Json]) -> str:
    """No file says what a cluster runs. Use its `initialVersion`, or else the newest minor."""
    spec = (find_object(nearby, CLUSTER, cluster) or {}).get("spec") or {}
    initial = read_version(spec.get("initialVersion"))
    if initial and str(initial.minor) in minors:
        return str(initial.minor)
    return max(minors, key=parse_version, default="")


def cluster_variables(
    release: FleetReleaseSpec, nearby: list[Json], by_minor: Json | None = None
) -> Iterator[tuple[Variables, bool]]:
    """Yield the variables of each Cluster in `nearby` that the release targets.

    The flag is false if a ConfigMap in the Cluster's `valuesFrom` is not among the objects.
    """
    found = find_object(nearby, ROLLOUT_SEQUENCE, release.sequence_ref.name)
    if found is None:
        return
    sequence = RolloutSequenceSpec.model_validate(found["spec"])
    clusters = [ClusterView(_as_stored(each)) for each in nearby if is_a(each, CLUSTER)]
    try:
        assigned = assign(sequence, clusters).narrowed(release.cluster_selector)
    except TerminalError:
        return  # An invalid selector is reported on the object that defines it.
    for cluster, stage in assigned:
        maps = [find_object(nearby, CONFIG_MAPS, each.name) for each in cluster.spec.values_from]
        data = [{k: v or "" for k, v in (m.get("data") or {}).items()} for m in maps if m]
        shared = sequence.values, sequence.stages[stage].values, by_minor or {}
        values = layered(*shared, *data, cluster.spec.values)
        yield Variables(cluster.name, cluster.labels, values), all(maps)


def _as_stored(body: Json) -> Json:
    """Fill in the namespace and empty label values, as the API server does."""
    labels = {key: value or "" for key, value in (body["metadata"].get("labels") or {}).items()}
    metadata = body["metadata"] | {"namespace": namespace_of(body), "labels": labels}
    return body | {"metadata": metadata}


def _versions_config_maps(objects: Sequence[Json]) -> Iterator[Json]:
    """Yield `<cluster>-versions` for each Cluster with an initial version."""
    for body in (each for each in objects if is_a(each, CLUSTER)):
        if version := read_version((body.get("spec") or {}).get("initialVersion")):
            name = config_map_name(body["metadata"]["name"])
            yield {
                "apiVersion": CONFIG_MAPS.api_version,
                "kind": CONFIG_MAPS.kind,
                "metadata": {"name": name, "namespace": namespace_of(body)},
                "data": dict.fromkeys(COMPONENTS, version.text),
            }
