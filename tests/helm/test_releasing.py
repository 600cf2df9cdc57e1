"""What the fields of a ChartRelease do, with the real Helm."""

import json

from sealane.kube import yaml
from tests.support.chart_servers import chart_repository
from tests.support.charts import chart_files
from tests.support.manifests import config_map, manifest
from tests.support.releases import SETTINGS, TEMPLATES, WEB
from tests.support.world import condition

AWKWARD = {"hash": "1234e56", "letter": "y", "big": 10000000, "emoji": "⛵🚢", "octal": "0o17"}


async def test_a_release_is_installed_upgraded_left_alone_and_uninstalled(world, releases):
    await releases.start(
        releases.release(values={"colour": "red"}, description="from git", replace=True)
    )
    status = await releases.ready()
    shown = {
        key: status[key] for key in ("name", "namespace", "revision", "status", "chart", "version")
    }
    assert list(shown.values()) == ["app", world.namespace, 1, "deployed", "demo", "1.0.0"]
    assert status["resourceNames"] == {"ConfigMap/v1": [f"{world.namespace}/settings"]}
    assert "spec.replace has no effect" in condition({"status": status}, "Unsupported")["message"]
    assert [each["name"] for each in json.loads(await releases.helm("list", "-o", "json"))] == [
        "app"
    ]
    uid = await releases.uid(SETTINGS)

    await releases.push(files={"README": "words"})
    await world.restart()
    await world.skip(3600)
    assert (await releases.ready())["runCount"] == 1

    await releases.edit(values=None)
    await releases.ready()
    assert await releases.values() == {"colour": "grey"}

    await releases.push(name="renamed", version="2.0.0")
    assert (await releases.ready())["chart"] == "renamed"
    assert await releases.uid(SETTINGS) == uid
    await releases.edit(drift={"repair": False})
    await releases.ready()
    await releases.helm("rollback", "app", "1")
    assert await releases.values() == {"colour": "red"}
    assert await releases.history() == ["superseded"] * 3 + ["deployed"]

    fields = ("name", "namespace", "storageNamespace")
    for field in fields:
        await releases.edit(**dict.fromkeys(fields) | {field: "elsewhere"})
        await releases.fails(
            f"spec.{field}: the release {world.namespace}/app cannot move", state="Stalled"
        )
    await world.delete("gitsource/source", "chartrelease/app")
    await world.gone("chartrelease/app")
    assert not await releases.get(SETTINGS)


async def test_values_merge_in_order_and_render_as_from_a_file(world, releases):
    files = {"one.yaml": "a: one\nb: one\nc: one\nd: one\n", "two.yaml": "\ufeffb: two\r\n"}
    await releases.push(files=files | {"awkward.json": json.dumps(AWKWARD, ensure_ascii=False)})
    await world.config_map("plain", **{"values.yaml": "c: map\nd: map\n"})
    await world.secret("hidden", token="MARKER: not yaml")
    sources = [
        {"kind": "ConfigMap", "name": "plain"},
        {"kind": "Secret", "name": "hidden", "valuesKey": "token", "targetPath": "e"},
        {"kind": "Secret", "name": "absent", "optional": True},
    ]
    spec = {"valueYamlFiles": list(files), "valuesFrom": sources, "values": AWKWARD | {"d": "spec"}}
    await releases.start(releases.release(**spec))
    await releases.ready()
    bare = yaml.load_all(await releases.helm("template", "chart", "--values=awkward.json"))[0][
        "data"
    ]
    ordered = {"a": "one", "b": "two", "c": "map", "d": "spec", "e": "MARKER: not yaml"}
    assert await releases.values() == bare | ordered

    await world.config_map("plain", **{"values.yaml": "c: edited\n"})
    await world.wait("chartrelease/app", lambda r: r["status"]["revision"] == 2)
    assert (await releases.values())["c"] == "edited"

    await releases.push(templates={"bad.yaml": '{{ fail (printf "no good: %s" .Values.e) }}'})
    await releases.fails("no good: [secret]")
    assert await releases.history() == ["superseded", "deployed"]
    assert "MARKER" not in str([each.get("status") for each in world.seen]) + str(
        await world.events()
    )


async def test_git_wins_over_kubectl_with_no_failed_revision(world, releases):
    await releases.start(releases.release(values={"replicas": 1}, drift={"repair": False}))
    await releases.ready()

    async def scale_then_upgrade(colour, **spec):
        await releases.patch(WEB, {"spec": {"replicas": 5}}, "kubectl", subresource="scale")
        await releases.patch(SETTINGS, {"data": {"colour": "by hand"}}, "kubectl-edit")
        await releases.edit(values={"colour": colour}, **spec)

    await scale_then_upgrade("red")
    await releases.ready()
    assert (await releases.get(WEB))["spec"]["replicas"] == 1
    assert (await releases.values())["colour"] == "red"
    assert await releases.history() == ["superseded", "deployed"]
    await scale_then_upgrade("blue", forceUpdate=True, recreatePods=True)
    await releases.ready()
    spec = (await releases.get(WEB))["spec"]
    assert spec["replicas"] == 1
    assert "sealane.dev/restarted-by" in spec["template"]["metadata"]["annotations"]


async def test_a_run_waits_and_health_stays_current(world, releases):
    await releases.start(releases.release(values={"replicas": 1}, skipAwait=False))
    await releases.report_web(available=1)
    await releases.ready()
    await releases.report_web(available=0)
    await world.wait("chartrelease/app", lambda r: "web" in condition(r)["message"])
    await releases.report_web(available=1)
    assert (await releases.ready())["runCount"] == 1

    await releases.edit(values={"replicas": 2}, timeout=1, atomic=True, maxHistory=2)
    await releases.fails("the upgrade failed")
    assert (await releases.get(WEB))["spec"]["replicas"] == 1


async def test_a_release_is_adopted_only_if_it_is_unowned_and_of_this_chart(world, releases):
    await releases.helm("install", "app", "chart", "--set=colour=theirs")
    uid = await releases.uid(SETTINGS)
    await releases.push(name="another")
    await releases.start(releases.release(values={"colour": "ours"}))
    await releases.fails("is of another chart")
    await releases.push()
    assert (await releases.ready())["revision"] == 2
    assert await releases.uid(SETTINGS) == uid

    await world.apply(
        releases.release("rival", name="app", provider={"upsertExistingObjects": True})
    )
    await releases.fails(f"belongs to ChartRelease {world.namespace}/app", "rival")
    await world.delete("chartrelease/rival")
    await world.gone("chartrelease/rival")
    assert await releases.history() == ["superseded", "deployed"]


async def test_a_forbidden_uninstall_keeps_the_object(world, releases):
    await releases.start()
    await releases.ready()
    await releases.edit(serviceAccountName="nobody")
    await releases.fails("forbidden")
    await world.delete("chartrelease/app")
    await world.wait("chartrelease/app", lambda r: r["status"]["history"][0]["action"] == "Destroy")
    await releases.fails("forbidden")
    assert await releases.get(SETTINGS)
    await releases.edit(serviceAccountName=None)
    await world.gone("chartrelease/app")
    assert not await releases.get(SETTINGS)


async def test_hooks_lint_post_rendering_and_the_other_driver(world, releases):
    hook = config_map("hook", {"helm.sh/hook": "pre-install,pre-upgrade"})
    await releases.push(templates={"hook.yaml": yaml.dump(hook)})
    space = f"{world.namespace}-made"
    spec = {"postrender": "sed s/grey/filtered/", "disableWebhooks": True, "lint": True}
    provider = {"helmReleaseSettings": {"driver": "configmap"}}
    await releases.start(
        releases.release(namespace=space, createNamespace=True, provider=provider, **spec)
    )
    await releases.ready()
    releases.namespace = space
    assert await releases.values() == {"colour": "filtered"}
    assert await releases.get(config_map("sh.helm.release.v1.app.v1"))
    assert not await releases.get(hook)

    await releases.push(templates={"odd.yaml": yaml.dump(manifest("Deployment", "odd", "apps/v1"))})
    await releases.fails("helm lint failed")
    await world.restart(trust_authors=False)
    await releases.fails("--trust-authors", state="Stalled")


async def test_render_mode_installs_nothing(world, releases):
    out = world.dir / "out"
    provider = {"renderYamlToDirectory": str(out)}
    await releases.start(releases.release(values={"replicas": 1}, provider=provider))
    await releases.ready()
    assert len(list(out.glob("*/*"))) == 2
    await releases.edit(values=None)
    await releases.ready()
    assert [file.name for file in out.glob("*/*")] == [
        f"v1-configmap-{world.namespace}-settings.yaml"
    ]
    assert not await releases.get(SETTINGS)
    await world.delete("chartrelease/app")
    await world.gone("chartrelease/app")
    assert not list(out.glob("*/*"))


async def test_a_mistake_before_the_first_write_is_named_and_records_no_target(world, releases):
    await releases.start(releases.release(namespace="a/b"))
    await releases.fails("spec.namespace: give", state="Stalled")
    await releases.edit(namespace=None, postrender="sed 's")
    await releases.fails("spec.postrender: a quote", state="Stalled")
    binary = [{"kind": "Secret", "name": "binary", "valuesKey": "key", "targetPath": "key"}]
    await world.apply(manifest("Secret", "binary", "v1", data={"key": "//79/A=="}))
    await releases.edit(postrender=None, valuesFrom=binary)
    await releases.fails("is not UTF-8", state="Stalled")
    await releases.edit(valuesFrom=None, namespace="mistyped", serviceAccountName="nobody")
    await releases.fails("forbidden")
    await releases.edit(namespace=None, serviceAccountName=None)
    assert (await releases.ready())["namespace"] == world.namespace


async def test_edits_that_change_the_outcome_start_a_run(world, releases):
    other = chart_files("other", "1.0.0", TEMPLATES, {"colour": "blue"})
    await releases.push(files={f"other/{path}": text for path, text in other.items()})
    spec = {"watchPaths": ["chart", "other"], "reuseValues": True, "values": {"size": "s"}}
    await releases.start(releases.release(**spec))
    await releases.ready()
    await releases.edit(values=None)
    await releases.ready()
    await releases.edit(reuseValues=None)
    await releases.ready()
    assert await releases.values() == {"colour": "grey"}
    await releases.edit(chart="other")
    assert (await releases.ready())["chart"] == "other"


async def test_an_adopted_release_stays_ours_after_a_rollback(world, releases):
    await releases.helm("install", "app", "chart")
    await releases.start()
    await releases.ready()
    await releases.helm("rollback", "app", "1")
    await world.delete("chartrelease/app")
    await world.gone("chartrelease/app")
    assert not await releases.get(SETTINGS)


async def test_an_untrusted_charts_schema_reads_nothing_of_the_operators(world, releases):
    outside = world.dir / "outside.json"
    outside.write_text('{"const": "MARKER"}')
    await world.apply(
        manifest("RoleBinding", "all", "rbac.authorization.k8s.io/v1")
        | {"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}}
        | {"subjects": [{"kind": "ServiceAccount", "name": "default"}]}
    )
    schemas = {"1.0.0": {"$ref": outside.as_uri()}, "2.0.0": {"required": ["size"]}}
    with chart_repository() as repository:
        for version, schema in schemas.items():
            repository.publish(
                chart_files(version=version) | {"values.schema.json": json.dumps(schema)}
            )
        spec = {"chart": "app", "sourceRef": None, "repositoryOpts": {"repo": repository.url}}
        await world.apply(releases.release(version="1.0.0", lint=True, **spec))
        await world.start(trust_authors=False)
        await world.ready("chartrelease/app")
        assert "SchemaNotChecked" in await world.reasons("app")
        await releases.edit(version="2.0.0")
        await releases.fails("size")
    assert "MARKER" not in str([each.get("status") for each in world.seen])
