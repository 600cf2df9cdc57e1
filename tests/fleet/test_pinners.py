"""What each engine tells a rollout. Git, the API server and the chart servers are real."""

import asyncio
from functools import reduce
from operator import getitem

import pytest

from sealane.base.errors import TerminalError, TransientError
from sealane.base.key import Key
from sealane.clusters.options import ProviderOptions
from sealane.kinds.helm.charts.resolver import Charts
from sealane.kinds.helm.values import merge
from sealane.operator import main
from sealane.registry import DEPLOYABLES
from sealane.runtime.reader import Reader
from sealane.sources.cache import DiskCache
from sealane.tools.toolbox import Toolbox
from tests.support.chart_servers import REGISTRY_LOGIN, chart_repository, oci_registry
from tests.support.charts import chart_files
from tests.support.flux import flux_ref, flux_source, flux_sources
from tests.support.git import Repo
from tests.support.world import git_source

SOURCE = {"sourceRef": {"kind": "GitSource", "name": "source"}}
SPECS = {
    "Stack": {"stack": "dev", "repoDir": "stack"},
    "CloudFormationStack": {"stackName": "web", "interval": "1h", "templatePath": "aws/top.yaml"},
    "ManifestSet": {"path": "set"},
    "ChartRelease": {"chart": "chart", "valueYamlFiles": ["values.yaml"]},
    "IngressController": {"helmOptions": {"chart": "chart"}},
}
NESTING = "{Type: 'AWS::CloudFormation::Stack', Properties: {TemplateURL: inner.yaml}}"
FILES = {
    "stack/Pulumi.yaml": "{name: web, runtime: yaml}",
    "aws/top.yaml": f"Resources: {{Inner: {NESTING}}}",
    "aws/inner.yaml": "Resources: {}",
    "set/kustomization.yaml": "resources: [../base.yaml]",
    "base.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
    "values.yaml": "a: 1",
    **chart_files(under="chart"),
}


class Pinners:
    def __init__(self, world):
        self.world, self.engines, self.repo = world, {}, Repo(world.dir / "repo")

    def reader(self):
        return Reader(self.world.operator.mgr, Key("FleetRelease", self.world.namespace, "web"))

    def __call__(self, kind, spec):
        engine = self.engines[kind]
        return engine.pinner, DEPLOYABLES[kind].spec_model.model_validate(spec)

    async def source(self, kind, spec, **options):
        pinner, parsed = self(kind, spec)
        return await pinner.source(self.reader(), parsed, **options)

    async def pin(self, kind, spec, reader=None):
        pinner, parsed = self(kind, spec)
        return await pinner.pin(reader or self.reader(), parsed, await self.source(kind, spec))

    def target(self, kind, spec):
        pinner, parsed = self(kind, SPECS[kind] | SOURCE | spec)
        return pinner.target(parsed, "web-eu")

    async def fetch(self, kind, spec):
        """The chart, as the child of an operator that has just started would get it."""
        world, release = self.world, self(kind, spec)[1]
        charts = Charts(
            Toolbox(), DiskCache(world.dir / "new"), world.clock, {}, trust_authors=False
        )
        return await charts.resolve(
            self.reader(), release, None, ProviderOptions(), "spec", bypass_cache=False
        )


@pytest.fixture
async def pinners(world, monkeypatch):
    pinners, make = Pinners(world), main.make_engines

    def remember(*arguments):
        engines = make(*arguments)
        pinners.engines = engines
        return engines

    monkeypatch.setattr(main, "make_engines", remember)
    await world.start(aws_region="eu-west-1", no_cross_namespace_refs=True)
    return pinners


async def test_content_changes_only_with_what_a_child_reads(world, pinners):
    specs = {kind: (kind, spec) for kind, spec in SPECS.items()}
    specs["watching"] = ("Stack", SPECS["Stack"] | {"watchPaths": ["stack/*.py"]})
    specs["broken"] = ("ChartRelease", {"chart": "absent"})

    async def contents(files):
        pinned = SOURCE | {"pinnedRevision": pinners.repo.commit(files)}
        return {
            name: (await pinners.pin(kind, spec | pinned)).content
            for name, (kind, spec) in specs.items()
        }

    pinners.repo.commit(FILES)
    await world.apply(git_source(pinners.repo.url))
    await world.ready("gitsource/source")
    before = await contents({})
    for files, concerned in [
        ({"README": "hello"}, set()),
        ({"values.yaml": "a: 1 # the same"}, set()),
        ({"values.yaml": "a: 2"}, {"ChartRelease"}),
        ({"chart/values.yaml": "b: 1"}, {"ChartRelease", "IngressController"}),
        ({"base.yaml": FILES["base.yaml"].replace("name: a", "name: b")}, {"ManifestSet"}),
        ({"aws/inner.yaml": "Resources: {A: {Type: B}}"}, {"CloudFormationStack"}),
        ({"stack/main.py": "pass"}, {"watching"}),
        ({"stack/Pulumi.yaml": "{name: other, runtime: yaml}"}, {"watching"}),
        ({"aws/top.yaml": None, "values.yaml": "["}, {"CloudFormationStack", "ChartRelease"}),
    ]:
        after = await contents(files)
        changed = {name for name in specs if after[name] != before[name]}
        assert changed == concerned | {"Stack", "broken"}, files
        before = after


async def test_a_revision_comes_back_unchanged_after_the_source_has_moved_on(world, pinners):
    repo, first = pinners.repo, pinners.repo.commit(FILES)
    cases = [(kind, spec | SOURCE) for kind, spec in SPECS.items()]
    cases += [
        ("Stack", {"stack": "dev", "projectRepo": repo.url, "branch": "main"}),
        ("Stack", {"stack": "dev", "fluxSource": {"sourceRef": flux_ref()}}),
    ]
    async with flux_sources(world) as flux:
        await flux.install()
        await world.apply(git_source(repo.url), flux_source(url=repo.url))
        await flux.publish("source", FILES, revision=f"main@sha1:{first}")
        await world.ready("gitsource/source", first)
        revisions = [(await pinners.source(*case)).revision for case in cases]
        second = repo.commit({"README": "new"})
        await flux.publish("source", {"README": "new"}, revision=f"main@sha1:{second}")
        await world.request("gitsource/source")
        await world.ready("gitsource/source", second)
        await world.settle()
        for (kind, spec), revision in zip(cases, revisions, strict=True):
            assert (await pinners.source(kind, spec, bypass_cache=True)).revision.endswith(second)
            short = await pinners.source(kind, spec | {"pinnedRevision": first[:8]})
            assert short.revision.endswith(first)
            for pin in (revision, short.revision):
                held = await pinners.source(kind, spec | {"pinnedRevision": pin})
                assert (held.revision, "README" in held.snapshot.files) == (pin, False)
    pinner, spec = pinners(*cases[-2])
    await pinner.source(reader := pinners.reader(), spec)
    assert 0 < reader.requeue_delay <= 60


async def test_a_source_without_old_revisions_is_refused_at_once(world, pinners):
    async with flux_sources(world) as flux:
        await flux.install()
        await world.apply(
            flux_source("signed", verify={"secretRef": {"name": "keys"}}),
            flux_source("joined", include=[{"repository": {"name": "other"}}]),
        )
        refusals = {
            "has spec.verify": flux_ref("signed"),
            "has spec.include": flux_ref("joined"),
            "Bucket/source keeps no old": flux_ref(kind="Bucket"),
            "OCIRepository/source keeps no old": flux_ref(kind="OCIRepository"),
        }
        for kind, spec in SPECS.items():
            for why, ref in refusals.items():
                with pytest.raises(TerminalError, match=f"{why}.*use a GitSource"):
                    await pinners.source(kind, spec | {"sourceRef": ref})
    with pytest.raises(TerminalError, match="commit the program to git"):
        await pinners.source("Stack", {"stack": "dev", "programRef": {"name": "web"}})
    elsewhere = {"sourceRef": SOURCE["sourceRef"] | {"namespace": "other"}}
    with pytest.raises(TerminalError, match="--no-cross-namespace-refs"):
        await pinners.source("CloudFormationStack", SPECS["CloudFormationStack"] | elsewhere)


async def test_a_chart_in_a_repository_is_held_by_its_digest(world, pinners):
    with chart_repository() as charts:
        charts.publish(chart_files())
        spec = {"chart": "app", "version": "1.x", "repositoryOpts": {"repo": charts.url}}
        assert await pinners.source("ChartRelease", spec) is None
        first = await pinners.pin("ChartRelease", spec, reader := pinners.reader())
        assert (first.version, first.fields["version"]) == ("1.0.0", "1.0.0")
        assert 0 < reader.requeue_delay <= 600
        nested = await pinners.pin("IngressController", {"helmOptions": spec})
        assert nested.fields == {"helmOptions": first.fields}

        charts.publish(chart_files(version="1.1.0"))
        assert await pinners.pin("ChartRelease", spec) == first
        await world.clock.skip(601)
        assert (await pinners.pin("ChartRelease", spec)).version == "1.1.0"
        held = await pinners.fetch("ChartRelease", spec | first.fields)
        assert (held.version, held.digest) == ("1.0.0", first.fields["digest"])

        exact = spec | {"version": "1.0.0"}
        assert await pinners.pin("ChartRelease", exact) == first
        charts.publish(chart_files(values={"tampered": True}))
        with pytest.raises(TransientError, match=r"spec\.digest: app 1\.0\.0 has the digest"):
            await pinners.fetch("ChartRelease", spec | first.fields)
        await world.clock.skip(601)
        assert (await pinners.pin("ChartRelease", exact)).content != first.content


@pytest.mark.parametrize("listed", [{}, {"digest": ""}], ids=["listed", "unlisted"])
async def test_a_stale_copy_causes_no_refusal_of_a_digest(pinners, listed):
    with chart_repository() as charts:
        charts.publish(chart_files(), **listed)
        spec = {"chart": "app", "version": "1.0.0", "repositoryOpts": {"repo": charts.url}}
        old = await pinners.pin("ChartRelease", spec)
        charts.publish(chart_files(values={"new": True}), **listed)
        digest = (await pinners.fetch("ChartRelease", spec)).digest
        new = await pinners.pin("ChartRelease", spec | {"digest": digest})
        assert new.fields["digest"] == digest != old.fields["digest"]
        with pytest.raises(TransientError, match=r"spec\.digest: .* has the digest"):
            await pinners.fetch("ChartRelease", spec | old.fields)


@pytest.mark.packages
async def test_a_registry_gives_the_pinned_chart_after_its_tag_has_moved(pinners, tmp_path):
    helm, (user, password) = await Toolbox().path("helm"), REGISTRY_LOGIN
    with oci_registry(tmp_path) as registry:
        await asyncio.to_thread(registry.push, helm, chart_files())
        login = {"username": user, "password": password, "plainHttp": True}
        spec = {"chart": f"{registry.url}/app", "repositoryOpts": login}
        pinned = await pinners.pin("ChartRelease", spec)
        await asyncio.to_thread(registry.push, helm, chart_files(values={"moved": True}))
        held = await pinners.fetch("ChartRelease", spec | pinned.fields)
        moved = await pinners.fetch("ChartRelease", spec)
        assert held.digest == pinned.fields["digest"] != moved.digest
        with pytest.raises(TransientError, match=r"spec\.digest"):
            await pinners.fetch("ChartRelease", spec | {"digest": "sha256:" + "0" * 64})
    pinner, parsed = pinners("ChartRelease", spec)
    assert password not in repr(pinner.reads(parsed))


async def test_every_config_map_and_secret_of_values_is_found_where_its_name_is(pinners):
    both = [{"kind": "Secret", "name": "s"}, {"kind": "ConfigMap", "name": "a", "optional": True}]
    workspace = {
        "env": [
            {"name": "S", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
            {"name": "C", "valueFrom": {"configMapKeyRef": {"name": "d", "key": "k"}}},
        ],
        "envFrom": [{"configMapRef": {"name": "a", "optional": True}}],
    }
    stack = {"configRef": {"x.y": {"name": "b", "key": "k"}}, "envs": ["c"], "envSecrets": ["s"]}
    ref = {"name": "x", "key": "k"}
    stack["secretsRef"] = {"p": {"type": "Secret", "secret": ref}}
    ingress = {"dhParamFrom": ref, "controller": {"maxmindLicenseKeyFrom": ref | {"name": "y"}}}
    decrypts = {"decryption": {"secretRef": {"name": "age"}}}
    login = {"repositoryOpts": {"secretRef": {"name": "login"}}}
    for kind, fields, names in [
        ("Stack", stack | {"workspaceTemplate": {"spec": workspace}}, "abcdx"),
        ("CloudFormationStack", {"parametersFrom": both}, "as"),
        ("ManifestSet", {"substituteFrom": both} | decrypts, "as"),
        ("ChartRelease", {"valuesFrom": both} | login, "as"),
        ("IngressController", {"helmOptions": {"valuesFrom": both}} | ingress, "asxy"),
    ]:
        pinner, parsed = pinners(kind, spec := SPECS[kind] | SOURCE | fields)
        uses = list(pinner.uses(parsed))
        assert sorted(use.name for use in uses) == list(names)
        for use in uses:
            assert (reduce(getitem, use.path, spec), use.optional) == (use.name, use.name == "a")
            assert use.kind == ("Secret" if use.name in "sxy" else "ConfigMap")


async def test_targets_are_equal_only_where_the_same_thing_is_written(pinners):
    def secret(variable, name):
        return {"envRefs": {variable: {"type": "Secret", "secret": {"name": name, "key": "k"}}}}

    def role(account, name):
        return {"assumeRoleArn": f"arn:aws:iam::{account * 12}:role/{name}"}

    bucket, url, token = {"backend": "s3://a"}, "PULUMI_BACKEND_URL", "PULUMI_ACCESS_TOKEN"
    for kind, one, other, same in [
        ("Stack", {"config": {"a": 1}}, {"config": {"a": 2}}, True),
        ("Stack", {}, {"stack": "prod"}, False),
        ("Stack", {}, {"repoDir": "other"}, False),
        ("Stack", {}, {"repoDir": "./stack/"}, True),
        ("Stack", bucket, {"backend": "s3://b"}, False),
        ("Stack", bucket | secret(url, "eu"), bucket | secret(url, "us"), False),
        ("Stack", secret(token, "eu"), secret(token, "us"), False),
        ("Stack", {"envSecrets": ["eu"]}, {"envSecrets": ["us"]}, False),
        ("Stack", bucket | {"envSecrets": ["eu"]}, bucket | {"envSecrets": ["us"]}, True),
        ("CloudFormationStack", {}, {"region": "eu-west-1"}, True),
        ("CloudFormationStack", {}, {"region": "us-east-1"}, False),
        ("CloudFormationStack", role("1", "a"), role("1", "b"), True),
        ("CloudFormationStack", role("1", "a"), role("2", "a"), False),
        ("ChartRelease", {"clusterRef": {"name": "eu"}}, {"clusterRef": {"name": "us"}}, False),
        ("ChartRelease", {"namespace": "a"}, {"provider": {"namespace": "a"}}, True),
    ]:
        assert (pinners.target(kind, one) == pinners.target(kind, other)) is same, (one, other)
    assert pinners.target("ManifestSet", {}) == pinners.target("Stack", {"preview": True}) == ""
    assert "hunter2" not in pinners.target("Stack", {"backend": "postgres://me:hunter2@db/state"})
    for kind in ("ChartRelease", "IngressController"):
        named = merge(pinners.engines[kind].pinner.defaults("web"), SPECS[kind])
        assert pinners.target(kind, named).startswith("Helm release web in")
