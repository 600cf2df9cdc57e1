"""The metrics, their page, and the alert rules and dashboard that query them."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from sealane.api.view import View
from sealane.kube import yaml
from tests.support.endpoints import free_addresses, samples
from tests.support.manifests import Sets, config_map, manifest
from tests.support.prepare import promtool
from tests.support.world import git_source

ROOT = Path(__file__).parents[2]
FOLDER, PAGE = ROOT / "deploy/monitoring", (ROOT / "docs/operating/monitoring.md").read_text()
DASHBOARD = json.loads((FOLDER / "dashboard.json").read_text())
PANEL_QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
RULES = yaml.load_all((FOLDER / "alerts.yaml").read_bytes())[0]["groups"][0]["rules"]


def run_promtool(*arguments):
    done = subprocess.run([promtool(), *arguments], cwd=FOLDER, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def metrics_in(query):
    """What is left once labels, ranges, functions and operators are taken away."""
    bare = re.sub(r"\{.*?\}|\[.*?\]|\b(?:by|on) \(.*?\)", " ", query)
    words = re.findall(r"\b[a-z_]\w*\b(?!\s*\()", bare)
    return set(words) - {"and", "or", "unless", "offset"}


@pytest.fixture
async def families(world):
    await world.start()
    return list(world.operator.mgr.metrics.registry.collect())


@pytest.mark.packages
def test_the_rules_are_valid_and_each_is_tested_and_explained():
    run_promtool("check", "rules", "alerts.yaml")
    run_promtool("test", "rules", "alerts.test.yaml")
    tests = (FOLDER / "alerts.test.yaml").read_text()
    for rule in RULES:
        assert f"alertname: {rule['alert']}\n" in tests and f"`{rule['alert']}`" in PAGE


@pytest.mark.packages
def test_prometheus_parses_every_query_of_the_dashboard(tmp_path):
    queries = [query.replace("$__rate_interval", "5m") for query in PANEL_QUERIES]
    rules = [{"record": f"panel{n}", "expr": query} for n, query in enumerate(queries)]
    (file := tmp_path / "rules.yaml").write_text(
        json.dumps({"groups": [{"name": "dashboard", "rules": rules}]})
    )
    assert f"{len(queries)} rules found" in run_promtool("check", "rules", file)


async def test_the_page_lists_exactly_the_metrics_that_exist(families):
    names = {each.name + ("_total" if each.type == "counter" else "") for each in families}
    page = (ROOT / "docs/reference/metrics.md").read_text()
    assert set(re.findall(r"^\| `([a-z]+_\w+)` \|", page, re.MULTILINE)) == names


async def test_queries_name_only_metrics_that_exist(families):
    endings = {"counter": ["_total"], "histogram": ["_bucket", "_count", "_sum"], "gauge": [""]}
    names = {each.name + ending for each in families for ending in endings[each.type]}
    variables = [each["query"] for each in DASHBOARD["templating"]["list"][1:]]
    queries = [*PANEL_QUERIES, *(rule["expr"] for rule in RULES)]
    for query in queries + [variable.partition(",")[0] for variable in variables]:
        assert set() < metrics_in(query) <= names, query


async def test_gauges_show_how_objects_stand_and_go_with_them(world):
    sets, (address,), here = Sets(world), free_addresses(1), world.namespace
    await sets.push(app=[config_map("app", a="1")], gated=[config_map("gated")])
    lost = git_source((world.dir / "nowhere").as_uri(), "lost")
    cluster = manifest("Cluster", "hub", "sealane.dev/v1", spec={})
    watched, gated = sets.set(drift={"repair": False}), sets.set("gated", approval="Always")
    await sets.start(watched, gated, lost, cluster, metrics_address=address)
    await sets.ready()
    await world.in_state("manifestset/gated", "Waiting", "approval")
    await world.patch("configmap/app", {"data": {"a": "2"}})
    await world.settle()
    await world.skip(120)
    await world.wait("manifestset/app", lambda o: View(o).true_condition("Drifted"), 30)
    values = await samples(address)
    assert values["sealane_leader",] == values["sealane_cluster_reachable", "hub", here] == 1
    assert values["sealane_objects", "ManifestSet", here, "Waiting"] == 1
    assert values["sealane_plan_waiting_seconds", "ManifestSet", "gated", here] >= 120
    assert values["sealane_source_revision_age_seconds", "source", here] >= 120
    assert values["sealane_source_stale_seconds", "lost", here] >= 120
    assert values["sealane_source_stale_seconds", "source", here] == 0
    assert {key[:3] for key in values if key[0].startswith("sealane_object_")} == {
        ("sealane_object_failing", "GitSource", "lost"),
        ("sealane_object_drifted", "ManifestSet", "app"),
    }
    await world.delete("gitsource/lost")
    await world.settle()
    assert not [key for key in await samples(address) if "lost" in key]
