"""Flux's sources, under the CRDs of an old and a new source controller."""

import asyncio

import pytest

from conformance.schemas import install_afresh, read
from tests.support.flux import GROUP, flux_ref, flux_source, flux_sources
from tests.support.pulumi import yaml_project


@pytest.mark.parametrize("release", ["v1.2.5", "v1.9.1"])
async def test_each_kind_of_source_deploys(world, stacks, outside, release):
    crds = [read(file)[0] for file in sorted((outside / "flux" / release).glob("*.yaml"))]
    resources = await asyncio.gather(*(install_afresh(world.client, crd) for crd in crds))
    assert len(resources) >= 3
    await world.start()
    async with flux_sources(world) as flux:
        revisions = {}
        for resource in resources:
            kind, name = resource.kind, resource.kind.lower()
            # Manifests name the version of their day, which this release may not serve.
            source = {"sourceRef": flux_ref(name, kind, f"{GROUP}/v1beta2"), "dir": "app"}
            await world.apply(flux_source(name, kind, resource.api_version))
            files = {"app/Pulumi.yaml": yaml_project({"kind": kind})}
            revisions[kind] = await flux.publish(name, files, kind=kind)
            await world.apply(stacks.stack(name, fluxSource=source))
        for kind, revision in revisions.items():
            status = (await world.ready(f"stack/{kind.lower()}"))["status"]
            assert status["outputs"] == {"kind": kind}
            assert status["lastUpdate"]["lastSuccessfulCommit"] == revision
