"""Reads the inputs of a template's children, and pins them in the tables of a Rollout."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sealane.api.model import Json
from sealane.api.rollout import ClusterValues, Frozen, Pin, Tables
from sealane.api.rollout_sequence import RolloutSequenceSpec
from sealane.base.errors import TerminalError
from sealane.base.text import some
from sealane.fleet.index import RolloutView
from sealane.fleet.releases.children import ChildTemplate, RenderedChild, digest
from sealane.fleet.releases.copies import Copies
from sealane.fleet.releases.templating import layered
from sealane.fleet.sequences.assignment import ClusterView, Placed
from sealane.kube.resources import CONFIG_MAPS
from sealane.reconciler.pinner import DataUse, Pinner
from sealane.runtime.reader import MissingReference, Reader
from sealane.sources.artifact import Artifact


class _Rendered(NamedTuple):
    cluster: ClusterView
    own: ClusterValues
    children: list[RenderedChild]


RenderCache = dict[str, _Rendered]
"""The last child rendered for each cluster. Valid for one template and set of shared values."""


async def own_values(reader: Reader, cluster: ClusterView) -> Json:
    found = [
        await reader.read_all(
            CONFIG_MAPS, each.name, f"its spec.valuesFrom[{index}]", optional=each.optional
        )
        for index, each in enumerate(cluster.spec.values_from)
    ]
    return layered(*found, cluster.spec.values) if found else cluster.spec.values


def shared_values(template: ChildTemplate, sequence: RolloutSequenceSpec) -> Frozen:
    """Return the part of `spec.frozen` that all clusters share, with no revision or tables yet."""
    stages = zip(sequence.stage_names, sequence.stages, strict=True)
    narrowed = {name: template.compiled.narrow(stage.values) for name, stage in stages}
    by_minor = sorted(sequence.minor_values(template.release).items())
    return Frozen(
        template=template.template,
        values=template.compiled.narrow(sequence.values),
        stage_values={name: values for name, values in narrowed.items() if values},
        minor_values={minor: template.compiled.narrow(values) for minor, values in by_minor},
    )


@dataclass
class InputPinner:
    """Pins inputs. What the Rollout `known` has pinned is kept, so a new cluster gets no newer."""

    reader: Reader
    template: ChildTemplate
    pinner: Pinner[Any]
    copies: Copies
    shared: Frozen
    revision: str = ""
    known: RolloutView | None = None
    bypass_cache: bool = False
    cache: RenderCache = field(default_factory=dict)

    clusters: dict[str, ClusterValues] = field(default_factory=dict)
    config_maps: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    pins: dict[str, Pin] = field(default_factory=dict)
    held_back: dict[str, str] = field(default_factory=dict)
    lacking_files: set[str] = field(default_factory=set)
    """The clusters that are held back because `known`'s revision lacks the files they read."""
    lacking_data: set[str] = field(default_factory=set)
    """Those that are held back because a ConfigMap or Secret does not exist."""
    _problems: dict[str, str] = field(default_factory=dict)
    _versions: set[str] = field(default_factory=set)
    _source: tuple[Artifact | None] | None = None

    async def pin(self, placed: Iterable[Placed], stages: Sequence[str]) -> None:
        """Pin these clusters. An error in one holds back that cluster. A source error is raised."""
        targets: dict[str, list[str]] = {}
        for cluster, stage in placed:
            try:
                _, own, children = await self._render(cluster, stages[stage])
                uses = [use for child in children for use in self._unpinned(child)]
                copies = {use: await self.copies.name_of(use) for use in uses}
            except (TerminalError, MissingReference) as error:
                self.held_back[cluster.name] = self.reader.redact(error.message)
                if isinstance(error, MissingReference):
                    self.lacking_data.add(cluster.name)
                continue
            for child in children:
                await self._pin_content(child)
            if problems := [found for c in children if (found := self._problems.get(c.pin_key))]:
                self.held_back[cluster.name] = self.reader.redact(f"at {self.label}, {problems[0]}")
                self.lacking_files.add(cluster.name)
                continue
            self.clusters[cluster.name] = own
            for use, name in copies.items():
                (self.secrets if use.kind == "Secret" else self.config_maps)[use.name] = name
            for target in {child.target for child in children}:
                targets.setdefault(target, []).append(cluster.name)
        for target, names in targets.items():
            for name in names if target and names[1:] else ():
                self.clusters.pop(name, None)
                self.held_back[name] = (
                    f"the children for {some(names)} would all write to {target}; put "
                    "${cluster.name} in the template's field that names it"
                )

    @property
    def label(self) -> str:
        """The revision or version, for messages."""
        artifact = self._source[0] if self._source else None
        return artifact.revision if artifact else some(sorted(self._versions - {""}))

    def children(self, cluster: str) -> list[RenderedChild]:
        return self.cache[cluster].children

    def has_files(self, cluster: str) -> bool:
        return not any(self.pins[child.pin_key].problem for child in self.children(cluster))

    def tables(self) -> Tables:
        rows: dict[str, ClusterValues] = {}
        for name, own in self.clusters.items():
            row = rows.setdefault(digest(own.dump()), own.model_copy(update={"names": []}))
            row.names.append(name)
        return Tables(
            clusters=list(rows.values()),
            config_maps=self.config_maps,
            secrets=self.secrets,
            pins=self.pins,
        )

    def frozen(self, requires: Mapping[str, int], carries: Sequence[int] = ()) -> Frozen:
        artifact = self._source[0] if self._source else None
        fixed = {
            "revision": artifact.revision if artifact else "",
            "version": some(sorted(self._versions - {""})),
            "requires": dict(requires),
            "carries": list(carries),
        }
        return self.shared.model_copy(update=dict(self.tables()) | fixed)

    def matches(self, rollout: RolloutView) -> bool:
        """Whether the clusters that both have would get the same children, revision aside."""
        frozen, shared = rollout.frozen, self.shared
        return (
            _same(frozen.template.dump(), shared.template.dump())
            and _same([frozen.values, frozen.stage_values], [shared.values, shared.stage_values])
            and _same(frozen.minor_values, shared.minor_values)
            and all(rollout.config_maps.get(k, v) == v for k, v in self.config_maps.items())
            and all(rollout.secrets.get(k, v) == v for k, v in self.secrets.items())
            and all(_same_content(rollout.pins.get(k, v), v) for k, v in self.pins.items())
            and all(_same_values(rollout.clusters.get(k, v), v) for k, v in self.clusters.items())
        )

    async def store_copies(self) -> None:
        """Call it before storing the Rollout."""
        await self.copies.store(self.config_maps.values(), self.secrets.values())

    async def _render(self, cluster: ClusterView, stage: str) -> _Rendered:
        compiled, last = self.template.compiled, self.cache.get(cluster.name)
        stage = stage if stage in self.shared.stage_values else ""
        unchanged = last and last.cluster is cluster and last.own.stage == stage
        if last and unchanged and not cluster.spec.values_from:
            return last
        own = ClusterValues(
            names=[],
            stage=stage,
            values=compiled.narrow(await own_values(self.reader, cluster)),
            labels={key: cluster.labels[key] for key in compiled.labels if key in cluster.labels},
        )
        if last and _same_values(last.own, own):
            children = last.children
        else:
            children = self.template.render_all(cluster.name, self.shared, own)
        self.cache[cluster.name] = _Rendered(cluster, own, children)
        return self.cache[cluster.name]

    def _unpinned(self, child: RenderedChild) -> Iterator[DataUse]:
        known = self.known
        for use in child.uses:
            table = (known.secrets if use.kind == "Secret" else known.config_maps) if known else {}
            if use.is_in(self.reader.key.namespace) and use.name not in table:
                yield use

    async def _pin_content(self, child: RenderedChild) -> None:
        key = child.pin_key
        if key in self.pins or key in self._problems or (self.known and key in self.known.pins):
            return
        pinner, spec = self.pinner, child.spec
        if self._source is None:
            wanted = {"pinned_revision": self.revision or spec.pinned_revision}
            found = await pinner.source(
                self.reader, spec.model_copy(update=wanted), bypass_cache=self.bypass_cache
            )
            if self.revision and found is None:
                raise TerminalError("spec.revision: the template has no source; leave it out")
            self._source = (found,)
        [source] = self._source
        pinned = await pinner.pin(self.reader, spec, source, bypass_cache=self.bypass_cache)
        if pinned.problem and self.known:
            # The rollout is not to blame for a cluster that came after it, and must not fail there.
            self._problems[key] = pinned.problem
            return
        problem = pinned.problem and digest(self.reader.redact(pinned.problem))
        self.pins[key] = Pin(content=pinned.content, fields=pinned.fields, problem=problem)
        self._versions.add(pinned.version)


def _same_content(one: Pin, other: Pin) -> bool:
    return (one.content, one.fields) == (other.content, other.fields)


def _same_values(one: ClusterValues, other: ClusterValues) -> bool:
    same_place = (one.stage, one.labels) == (other.stage, other.labels)
    return same_place and _same(one.values, other.values)


def _same(one: object, other: object) -> bool:
    """Compare as JSON, since in Python True == 1. The digest is only for reordered keys."""
    return one == other and (repr(one) == repr(other) or digest(one) == digest(other))
