"""Renders a set's objects once, for its plan, its run, and later drift checks and repairs."""

import pickle
import zlib
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from cachetools import LRUCache

from sealane.api.model import Json
from sealane.api.plan import PLAN_REQUEST
from sealane.api.requests import requests_of
from sealane.base.cache import sized_cache
from sealane.base.errors import SealaneError, TransientError
from sealane.clusters import normalize
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId, written
from sealane.clusters.ownership import with_owner
from sealane.kinds.manifests import generated_names, hooks, waves
from sealane.kinds.manifests.inputs import Context, RunSpec
from sealane.kinds.manifests.model import RenderedFrom
from sealane.kinds.manifests.render.renderer import BuildInputs, Renderer
from sealane.kinds.manifests.render.schemas import SchemaSources
from sealane.kube.documents import Document
from sealane.kube.readiness import check_annotations
from sealane.reconciler.engine import Inputs
from sealane.reconciler.engine_deps import EngineDeps

_CAPACITY, _BYTES_PER_ENTRY = 32 * 2**20, 700


class Rendering(NamedTuple):
    objects: dict[ObjectId, Json]
    """Hooks are among them."""
    places: dict[ObjectId, str]
    """The file and line of each."""


class _Entry(NamedTuple):
    occasion: Hashable
    """What it was rendered for. The cluster's schemas are an input too, so a later run of the
    same files renders again."""
    data: bytes
    """The Rendering and its secrets. Compressed, thousands fit, and each reader gets a copy."""


class Renderings:
    """The cache holds decrypted Secrets, so it is in memory only."""

    def __init__(self, deps: EngineDeps, renderer: Renderer) -> None:
        self._renderer, self._sources = renderer, deps.sources
        self._hash = deps.reconciler.fingerprints.of
        self._entries: LRUCache[str, _Entry]
        self._entries = sized_cache(_CAPACITY, lambda entry: len(entry.data) + _BYTES_PER_ENTRY)

    async def get(self, ctx: Context, inputs: Inputs[RunSpec]) -> tuple[Rendering, RenderedFrom]:
        """Return the objects of these inputs. For a restore, those that were applied."""
        run_spec, build, status = inputs.run_spec, inputs.run_spec.build, ctx.status
        assert build
        source = newest = await self._describe(inputs, build, inputs.revision)
        if inputs.restore and ctx.spec.watch_paths:
            # Files that are not watched may have changed, and must not be applied by a repair.
            last_run = status.last_run.revision if status.last_run else inputs.revision
            source = status.rendered_from or RenderedFrom(revision=last_run)
        requests = (*requests_of(ctx.obj).items(), ctx.annotation(PLAN_REQUEST))
        occasion = (ctx.uid, status.run_count, requests, build.age_keys)
        entry = self._entries.get(source.digest)
        if entry and (inputs.restore or entry.occasion == occasion):
            rendering, secrets = pickle.loads(zlib.decompress(entry.data))
            ctx.reader.redactor.merge(secrets)
            return rendering, source
        if source.digest != newest.digest:
            build = await self._at_revision(ctx, build, source.revision)
            source = await self._describe(inputs, build, source.revision)
        rendering = await self._render(ctx, run_spec, build)
        data = zlib.compress(pickle.dumps((rendering, ctx.reader.redactor)), level=1)
        self._entries[source.digest] = _Entry(occasion, data)
        return rendering, source

    async def _describe(
        self, inputs: Inputs[RunSpec], build: BuildInputs, revision: str
    ) -> RenderedFrom:
        """Hash the inputs with every file that is read, where a fingerprint has `watchPaths`."""
        recipe = await self._renderer.fingerprint_inputs(build, ())
        content = ["rendering", inputs.fingerprint_inputs | {"recipe": recipe}]
        digest = self._hash(inputs.run_spec.owner.annotation, content)
        return RenderedFrom(revision=revision, digest=digest)

    async def _at_revision(self, ctx: Context, build: BuildInputs, revision: str) -> BuildInputs:
        try:
            artifact = await self._sources.fetch_ref(ctx.reader, ctx.spec.source_ref, revision)
        except SealaneError as error:
            raise TransientError(
                f"the objects were applied from {revision}, which cannot be fetched; run "
                f"`sealane sync {ctx.key}` to apply the newest revision ({error.message})",
                reason="SourceUnavailable",
                outage=error.outage,
            ) from None
        return replace(build, snapshot=artifact.snapshot)

    async def _render(self, ctx: Context, run_spec: RunSpec, build: BuildInputs) -> Rendering:
        """Render and check every document, so that a bad revision changes nothing."""
        options, target, owner = run_spec.options, run_spec.target, run_spec.owner
        cluster = target or ctx.mgr  # In render mode, the hub stands in.
        own_kinds = ctx.mgr.cache.deployables.values()
        schemas = SchemaSources(own_kinds, (cluster.client, cluster.discovery))
        documents = await self._renderer.render(build, ctx.reader.redactor, schemas)
        namespace = target.namespace if target else options.namespace
        name_seed = owner.annotation if target and not options.server_side_apply else None
        is_namespaced, places = partial(_is_namespaced, ctx, target), dict[ObjectId, str]()
        objects = await normalize.assign_namespaces(
            hooks.with_names(documents), namespace, is_namespaced, name_seed, places
        )
        keyed_hash = partial(self._hash, owner.annotation)
        if unnamed := {id: objects[id] for id in generated_names.generated(objects, documents)}:
            existing = written(ctx.status.inventory)
            names = await generated_names.keyed(unnamed, keyed_hash, existing, target, owner)
            objects = generated_names.renamed(objects, names)
            places = {names.get(id, id): place for id, place in places.items()}
        for obj in objects.values():
            check_annotations(obj)
        waves.check(objects)
        normalize.mask_secrets(objects, ctx.reader.redactor)
        mutable = {"ConfigMap": options.config_map_mutable, "Secret": options.secret_mutable}
        if immutable_kinds := {kind for kind, can_change in mutable.items() if not can_change}:
            normalize.annotate_config_hashes(objects, immutable_kinds, keyed_hash)
        return Rendering({id: with_owner(obj, owner) for id, obj in objects.items()}, places)


async def _is_namespaced(ctx: Context, target: Target | None, document: Document) -> bool:
    body, discovery = document.body, target.discovery if target else ctx.mgr.discovery
    if resource := await discovery.resource(body["apiVersion"], body["kind"]):
        return resource.namespaced
    if target is None:
        message = f"the scope of {body['kind']} is unknown, so it is given no namespace"
        ctx.event("Warning", message, warning=True)
        return bool(body["metadata"].get("namespace"))
    raise TransientError(
        f"{normalize.where(document)}: the cluster has no kind {body['kind']} in "
        f"{body['apiVersion']}; install its CRD, or correct the manifest",
        reason="UnknownKind",
    )
