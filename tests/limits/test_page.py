"""Each figure in docs/operating/limits.md is the one in the code."""

import inspect
import re
from functools import reduce
from importlib import import_module
from pathlib import Path

from sealane.base.duration import parse_duration
from sealane.registry import FLAGS

PAGE = Path(__file__).parents[2] / "docs/operating/limits.md"
UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def at(module, *names):
    found = import_module(f"sealane.{module}")
    return [reduce(getattr, name.split("."), found) for name in names]


def default(module, function, parameter):
    return [inspect.signature(*at(module, function)).parameters[parameter].default]


def written(module, pattern):
    """For figures that have no name in the code. A product such as `64 * 1024` is worked out."""
    found = re.search(pattern, inspect.getsource(import_module(f"sealane.{module}")))
    return [reduce(lambda a, b: a * int(b), each.split("*"), 1) for each in found.groups()]


def most(text_of):
    """The largest count for which the text is still a duration."""
    for count in range(1, 100):
        try:
            parse_duration(text_of(count))
        except ValueError:
            return [count - 1]
    return []


def in_the_code():
    pieces, piece = at("kinds.pulumi.jobs.source_archive", "MAX_PIECES", "PIECE_BYTES")
    intervals = {
        *at("sources.git_source", "SHORTEST_INTERVAL"),
        *at("clusters.controller", "_SHORTEST_INTERVAL"),
        *at("kinds.helm.charts.resolver", "_SHORTEST_INTERVAL"),
        *at("reconciler.drift", "_SHORTEST_INTERVAL"),
    }
    return {
        "A file": at("kube.yaml", "MAX_SIZE"),
        "Nesting": at("kube.yaml", "MAX_DEPTH"),
        "Keys and values in a file": at("kube.yaml", "MAX_VALUES"),
        "What aliases repeat": at("kube.yaml", "MAX_ALIASED_VALUES", "MAX_SIZE"),
        "Errors listed for a file": at("kube.documents", "MAX_PROBLEMS"),
        "A kubeconfig in a Secret": at("clusters.kubeconfig_policy", "_MAX_KUBECONFIG"),
        "Files in a source, with submodules": at("sources.snapshot_index", "MAX_FILES"),
        "Files that one object unpacks": at("sources.snapshot", "MAX_OPEN_BYTES"),
        "A path, or a symlink's target": at("sources.snapshot_index", "MAX_PATH_LENGTH"),
        "Depth of a path": at("sources.snapshot_index", "MAX_PATH_DEPTH"),
        "Symlinks followed in one path": at("sources.snapshot_index", "_MAX_LINK_HOPS"),
        "Symlinks in a repository": at("sources.git.tree", "MAX_LINKS"),
        "Submodules, at all depths": at("sources.git.tree", "MAX_SUBMODULES"),
        "A listing of refs, or of a commit's files": at("sources.git.runner", "MAX_OUTPUT_BYTES"),
        "A git URL": at("sources.git.address", "MAX_LENGTH"),
        "An answer from GitHub's API": at("sources.github_app", "_LARGEST_ANSWER"),
        "A Flux artifact, compressed": at("sources.flux.archive", "ArtifactLimits.compressed"),
        "Ignore rules of a pinned Flux GitRepository": at(
            "sources.flux.ignore", "MAX_RULES", "_MAX_FILE_BYTES"
        ),
        "A Flux artifact, unpacked": at("sources.flux.archive", "ArtifactLimits.unpacked"),
        "Entries of a Flux artifact": at(
            "sources.flux.archive", "ArtifactLimits.entries", "_MAX_NAME_BYTES"
        ),
        "One header of an artifact or a chart archive": at(
            "sources.flux.archive", "_LARGEST_HEADER"
        ),
        "Files that a set reads": at(
            "kinds.manifests.render.source_files", "MAX_FILES", "MAX_BYTES"
        ),
        "Objects in a set": at("kinds.manifests.render.renderer", "MAX_OBJECTS"),
        "Text that variables add": at("kinds.manifests.render.source_files", "MAX_BYTES"),
        "Substitution errors listed": at("kinds.manifests.render.substitution", "MAX_PROBLEMS"),
        "A kustomization, or a file of transformers": at(
            "kinds.manifests.render.kustomization", "MAX_CONFIG_BYTES"
        ),
        "Nested kustomizations": at("kinds.manifests.render.kustomization", "MAX_DEPTH"),
        "One run of kustomize": at("kinds.manifests.render.kustomize", "TIMEOUT", "MAX_MEMORY")
        + at("kinds.manifests.render.source_files", "MAX_BYTES"),
        "The inventory in status": at("clusters.inventory", "MAX_BYTES"),
        "A `waitFor` rule": at("kube.wait_for", "_MAX_LENGTH"),
        "A chart, packed or unpacked": at("kinds.helm.charts.chart", "MAX_CHART_BYTES"),
        "A chart in a source": at("kinds.helm.charts.chart", "MAX_CHART_FILES")
        + at("kinds.helm.charts.source", "_MAX_LOCAL_CHARTS"),
        "`Chart.yaml`, `Chart.lock`, a `.prov` file": at(
            "kinds.helm.charts.chart", "MAX_METADATA_BYTES"
        ),
        "A chart's name or version": written(
            "kinds.helm.charts.chart", r"len\(str\(value\)\) <= (\d+)"
        ),
        "Dependencies of one chart in a source": at(
            "kinds.helm.charts.dependencies", "_MAX_DEPENDENCIES"
        ),
        "The indexes of a `targetPath`, added up": at("kinds.helm.value_paths", "MAX_INDEX"),
        "One rendering of a chart": at("kinds.helm.render.cli", "_SECONDS"),
        "A set's delete hooks, compressed": at("kinds.manifests.delete_hooks", "MAX_BYTES"),
        "Drift checks of one kind on clusters": at("reconciler.background", "_CHECK_WORKERS"),
        "Rendered ManifestSets in memory, compressed": at(
            "kinds.manifests.renderings", "_CAPACITY"
        ),
        "OpenAPI schemas in memory": at("kube.openapi", "MAX_CACHED_BYTES"),
        "A file of values": at("kinds.helm.values", "MAX_FILE_BYTES"),
        "A repository's index": at("kinds.helm.charts.repository", "MAX_INDEX_BYTES"),
        "Nesting in an index": at("kube.yaml", "MAX_DEPTH"),
        "A registry's manifest, token or page of tags": at(
            "kinds.helm.charts.oci", "_MAX_JSON_BYTES"
        ),
        "Manifests searched in a registry's index": at("kinds.helm.charts.oci", "_MAX_INDEXED"),
        "Pages of tags": at("kinds.helm.charts.oci", "_MAX_PAGES"),
        "Requests in a chain of redirects": at("kinds.helm.charts.http", "_MAX_REDIRECTS"),
        "A certificate, key or Helm setting on disk": at(
            "kinds.helm.charts.location", "_MAX_FILE_BYTES"
        ),
        "Helm's record of a release, unpacked": at(
            "kinds.helm.release.storage", "MAX_RECORD_BYTES"
        ),
        "The name of an IngressController's Service": at(
            "kinds.helm.ingress.checks", "_LONGEST_NAME"
        ),
        "A file that an `FS` reference reads": at("kinds.pulumi.references", "MAX_FILE_BYTES"),
        "What Pulumi prints in one call of a run": at(
            "reconciler.runs.tool_process", "MAX_OUTPUT_BYTES"
        ),
        "Outputs in a Stack's status": at("kinds.pulumi.run", "MAX_OUTPUTS_BYTES"),
        "A Job's source, compressed": [pieces * piece],
        "A Job's config and variables, compressed": [piece],
        "A Job's result": at("kinds.pulumi.jobs.messages", "MAX_FRAME_BYTES", "_MAX_REPORT_BYTES"),
        "Pulumi's progress in a Job's log": at(
            "kinds.pulumi.jobs.entrypoint", "MAX_PROGRESS_BYTES"
        ),
        "A Job's log, as it is read": at("kinds.pulumi.jobs.objects", "_MAX_LOG_BYTES"),
        "Events from one Job": at("kinds.pulumi.jobs.runner", "_MAX_EVENTS"),
        "A template": at("kinds.cloudformation.template", "MAX_BYTES"),
        "A template sent without a bucket": at("kinds.cloudformation.template", "MAX_INLINE_BYTES"),
        "Templates in a stack, with the nested ones": at(
            "kinds.cloudformation.template", "MAX_TEMPLATES"
        ),
        "Nesting in a template": at("kinds.cloudformation.template_info", "_MAX_DEPTH"),
        "A parameter's value": at("kinds.cloudformation.inputs", "MAX_PARAMETER_BYTES"),
        "Tags, with Sealane's three": at("kinds.cloudformation.tags", "MAX_TAGS"),
        "A tag": written(
            "kinds.cloudformation.tags", r"len\(key\) <= (\d+) .* len\(value\) <= (\d+)"
        ),
        "Change sets that are outdated at once, in a run": at(
            "kinds.cloudformation.run", "_MAX_PLANS"
        ),
        "The search for a failure's cause": at(
            "kinds.cloudformation.aws.observe", "_PAGES", "_NESTING"
        ),
        "Stages in a sequence": at("api.rollout_sequence", "MAX_STAGES"),
        "A soak": at("api.rollout_sequence", "MAX_SOAK_DAYS", "MAX_TOTAL_SOAK_DAYS"),
        "A FleetRelease's name": at("fleet.releases.controller", "_LONGEST_NAME"),
        "The template and values that a Rollout freezes": at(
            "fleet.releases.rollout_factory", "MAX_FROZEN_BYTES"
        ),
        "A revision that a release keeps in the hub": at(
            "sources.kept", "MAX_KEPT_BYTES", "MAX_READ_BYTES"
        ),
        "What `${cluster.…}` fills in for one cluster": at(
            "fleet.releases.templating", "MOST_FILLED"
        ),
        "A maintenance window": at("fleet.maintenance.calendar", "_LONGEST_WINDOW_DAYS"),
        "The search for an open window": at("fleet.maintenance.calendar", "HORIZON_YEARS"),
        "A CEL expression": at("kube.cel", "MAX_LENGTH"),
        "Nested loops in CEL": at("kube.cel", "_MAX_LOOP_DEPTH"),
        "Uses of `+` in an object check": at("kube.cel", "_MAX_ADDITIONS"),
        "The answer to an HTTP or Prometheus check": at("fleet.checks.client", "MAX_BODY_BYTES"),
        "Steps of `sealane rollout plan`": at("service.rollouts.simulate", "_MAX_DECISIONS"),
        "Targets that one deployable has left behind": at("reconciler.left_behind", "MOST_ENTRIES"),
        "A version range": at("base.semver", "_LONGEST"),
        "A duration": most(lambda count: "1s" * count) + most(lambda count: "1" * count + "s"),
        "What `writeOutputs` writes to one object": at("reconciler.outputs", "MAX_BYTES"),
        "What any other tool prints, unless a row gives its limit": default(
            "base.process", "run", "max_stdout"
        ),
        "An answer or a watch event from an API server": at("kube.client", "MAX_ANSWER_BYTES"),
        "A tool's download": at("tools.pulumi_archive", "MAX_BYTES"),
        "A request to `sealane ui`": written("web.server", r"client_max_size=([\d *]+)"),
        "A webhook's body": at("operator.webhooks.server", "Limits.body"),
        "A webhook's headers": written(
            "operator.webhooks.server", r"headers=(\d+),\s+max_field_size=(\d+)"
        ),
        "Webhook bodies being read": at("operator.webhooks.server", "Limits.all_bodies"),
        "Webhook connections": at(
            "operator.webhooks.server", "Limits.connections", "Limits.seconds"
        ),
        "Verified webhooks": at("operator.webhooks.server", "Limits.per_second", "Limits.burst"),
        "Concurrent Stack runs": [FLAGS["stack_workers"].default or 0],
        "Concurrent ManifestSet runs": [FLAGS["manifest_workers"].default or 0],
        "Concurrent Helm runs of each kind": [FLAGS["helm_workers"].default or 0],
        "Concurrent CloudFormationStack runs": [FLAGS["cloudformation_workers"].default or 0],
        "Runs of one kind in a namespace": at("operator.settings", "Settings.namespace_workers"),
        "Reconciles of one kind": at("runtime.queue", "_CONCURRENT_RECONCILES"),
        "Requests a second to the hub": at("operator.settings", "Settings.kube_api_qps"),
        "Requests a second to a cluster": at("clusters.options", "ProviderOptions.qps"),
        "Requests in flight on one client of an API server": at("kube.client", "_MAX_IN_FLIGHT"),
        "Writes in flight for one set or chart": at("apply.context", "_AT_ONCE"),
        "Writes in flight for one sequence": at("fleet.sequences.child_writer", "_AT_ONCE"),
        "Preflight checks in flight for an upgrade": at("fleet.upgrades.preflight", "_AT_ONCE"),
        "Polls of clusters that are upgrading": at("fleet.upgrades.upgrader", "_POLLS_A_SECOND"),
        "Downloads of charts and indexes": written("kinds.helm.charts.remote", r"Semaphore\((\d+)"),
        "Objects that `sealane diff` compares": at("service.diff.compare", "_MAX_CONCURRENT_PLANS"),
        "Calls to AWS in flight": at(
            "kinds.cloudformation.settings", "CloudFormationSettings.concurrency"
        ),
        "Calls to AWS for one account and region": at(
            "kinds.cloudformation.aws.client", "CALLS_PER_SECOND", "BURST"
        ),
        "git processes": at("sources.git.runner", "MAX_CALLS_PER_HOST") * 2
        + at("sources.git.runner", "MAX_REMOTE_CALLS", "MAX_LOCAL_CALLS"),
        "kustomize and sops processes": at("kinds.manifests.render.renderer", "_PROCESSES"),
        "Connections of checks": at(
            "fleet.checks.client", "MAX_CONNECTIONS", "MAX_CONNECTIONS_PER_HOST"
        ),
        "Reads of object checks": at("fleet.checks.checker", "MAX_OBJECT_READS"),
        "The interval of a GitSource, a Cluster, a chart or a drift check": [*intervals],
        "The interval of a check": at("fleet.checks.prober", "_SHORTEST_INTERVAL"),
        "A Stack's resync": at("kinds.pulumi.source", "SHORTEST_RESYNC"),
        "The pause before a retry": at("base.backoff", "MAX_DELAY"),
        "A message in status": default("base.redaction", "shorten", "limit"),
        "Runs in `status.history`": at("reconciler.runs.manager", "HISTORY", "_HISTORY_CHARACTERS"),
        "An audit trail": at("runtime.audit", "MAX_ENTRIES", "MAX_TEXT"),
        "Signed actions that the operator has yet to record": at(
            "api.audit", "MAX_SIGNATURE_BYTES"
        ),
        "The reason for a freeze": at("fleet.maintenance.freeze", "MAX_REASON"),
        "A run's log": at("api.run_logs", "KEPT_BYTES"),
        "A plan in status": at(
            "reconciler.changes", "MAX_CHANGES", "MAX_FIELDS", "MAX_VALUE", "MAX_BYTES"
        ),
        "`sealane diff -o markdown`": at("cli.commands.daily.diff.report", "MAX_BYTES"),
        "Failures listed in a Rollout": at("fleet.planner.stage", "FAILURES_SHOWN"),
        "Clusters listed in a rollback": at("fleet.planner.rollback", "_CLUSTERS_SHOWN"),
        "Held-back clusters listed in a Rollout": at("fleet.index", "HELD_BACK_SHOWN"),
        "Finished upgrades of a sequence": at("fleet.upgrades.upgrader", "_HISTORY"),
        "Departed clusters listed in a FleetRelease": at(
            "fleet.releases.controller", "DEPARTED_SHOWN"
        ),
        "Rows of a list in `sealane ui`": at("service.queries.dashboard", "_LISTED"),
        "Kubernetes events that wait to be written": at("runtime.events", "_BACKLOG"),
        "Notifications that wait for one receiver": at("runtime.outbox", "BACKLOG"),
        "A message to Flux's notification-controller": at("runtime.notifier", "_LONGEST_MESSAGE"),
        "A message to Slack": at("operator.notifications", "_LONGEST_SLACK_TEXT"),
        "The cache of sources and charts": default("sources.cache", "DiskCache", "max_bytes")
        + at("sources.cache", "MAX_ENTRIES"),
        "Pulumi's working copies": at("kinds.pulumi.cli.workspace", "MAX_BYTES"),
        "`operator.log` of `sealane up`": at(
            "cli.commands.setup.up.runner", "_LOG_BYTES", "_LOG_BACKUPS"
        ),
        "A log of the embedded control plane": at("local.controlplane", "MAX_LOG_BYTES"),
    }


def figures(cell):
    found = re.findall(r"(\d+(?:[,.]\d+)*)(?: ([KMG]iB))?", cell.replace("None", "0"))
    return [float(number.replace(",", "")) * UNITS[unit] for number, unit in found]


def test_the_page_has_the_values_of_the_code():
    rows = re.findall(r"^\| (?!What \|)(.+?) \| (.+?) \|", PAGE.read_text(), re.MULTILINE)
    assert len(rows) == len(dict(rows))
    assert {what: figures(cell) for what, cell in rows} == in_the_code()
