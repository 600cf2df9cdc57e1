"""One driver for each kind of deployable, so that one suite holds them all to the same lifecycle.

A driver deploys a single resource. Its name and text come from git, and it also holds the value
`TOKEN` of the Secret `given`. A new kind adds a driver to `DRIVERS`, and no test.
"""

import contextlib
import json

from sealane.api.plan import APPROVE, PLAN_REQUEST
from sealane.api.view import View
from sealane.apply.order import DEPENDS_ON
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.resources import CONFIG_MAPS, NAMESPACES, SECRETS
from sealane.service.queries.logs import read_logs
from tests.support.aws import GATE, REGION, cloudformation_stack, fake_aws
from tests.support.charts import chart_files
from tests.support.git import Repo
from tests.support.manifests import Live, config_map, deployment, manifest
from tests.support.members import add_cluster
from tests.support.pulumi import (
    FILES_PROGRAM,
    Gate,
    Stacks,
    files_project,
    secret_ref,
    yaml_project,
)
from tests.support.waiting import until
from tests.support.world import condition, git_source

SOURCE = {"kind": "GitSource", "name": "source"}
TOKEN = "first-secret-value"
PATIENCE = 180
HELD = deployment("held")
"""No controller makes it ready, so a run that waits for it is held."""


class Driver:
    kind = ""
    watched = False
    """Whether drift shows without the interval having passed."""
    folder = ""
    """Where more Kubernetes manifests go. Empty if the kind deploys cloud resources."""

    def __init__(self, world, request):
        self.world, self.request, self.name = world, request, f"{self.kind}/app"
        self.repo, self.settings, self.commit = Repo(world.dir / "driven"), {}, ""
        self.cleanup = contextlib.AsyncExitStack()

    # What a kind supplies.

    async def open(self, *, editable):
        """`editable`: the test will edit the resource by hand, so it must be a real one."""

    def files(self, name, text):
        raise NotImplementedError

    def object(self, **spec):
        """Named `app`. Deleting it destroys the resource."""
        raise NotImplementedError

    async def live(self):
        """The text of each resource that exists, by name."""
        raise NotImplementedError

    async def edit_by_hand(self, name, text):
        raise NotImplementedError

    async def state(self):
        """Whatever the tool stores, which a plan or a check must leave as it is."""
        raise NotImplementedError

    async def break_checks(self):
        raise NotImplementedError

    async def hold_next_run(self, name, text):
        """Return the files of a revision whose run cannot end before `release_run`."""
        raise NotImplementedError

    async def run_is_held(self):
        """Wait until the run has reached the point where it is held."""
        raise NotImplementedError

    async def let_cancel_end_the_run(self):
        """Release a cancelled run, but only once it can no longer succeed."""

    async def release_run(self):
        raise NotImplementedError

    async def make_movable(self):
        """Prepare the targets `app` and `other`. Return the fields that choose the first."""
        return {}

    async def move_to(self, target):
        raise NotImplementedError

    async def exists_at(self, target):
        raise NotImplementedError

    async def drift_destructively(self):
        """Change what is live, so that only a deletion or a replacement can put it back."""
        raise NotImplementedError

    # What the tests do with any kind.

    async def push_held(self, name, text):
        await self.push(name, text, **await self.hold_next_run(name, text))
        await self.run_is_held()

    async def create(self, *, editable=False, **spec):
        """The resource `first`, with the text `one`."""
        await self.open(editable=editable)
        self.commit = self.repo.commit(self.files("first", "one"))
        await self.world.secret("given", TOKEN=TOKEN)
        await self.world.apply(git_source(self.repo.url, interval="100h"), self.object(**spec))
        await self.world.start(**self.settings)

    async def push(self, name, text, **more):
        self.commit = self.repo.commit(self.files(name, text) | more)
        await self.world.request("gitsource/source")
        await self.world.ready("gitsource/source", self.commit)

    async def ready(self):
        def applied(obj):
            return View(obj).ready and self.commit in View(obj).revision

        return (await self.world.wait(self.name, applied, PATIENCE))["status"]

    async def waiting(self, other_than=None):
        """The plan that waits, once the operator is idle."""

        def waits(obj):
            plan = obj["status"].get("plan", {})
            idle = View(obj).state == "Waiting" and plan.get("waiting")
            return idle and plan["id"] != (other_than or {}).get("id")

        await self.world.settle()
        return (await self.world.wait(self.name, waits, PATIENCE))["status"]["plan"]

    async def approve(self, plan):
        await self.world.patch(self.name, {"metadata": {"annotations": {APPROVE: plan["id"]}}})

    async def ask(self):
        await self.world.request(self.name, PLAN_REQUEST)
        asked = (await self.world.get(self.name))["metadata"]["annotations"][PLAN_REQUEST]
        return (await self.seen(lambda o: o["status"].get("planRequest") == asked))["plan"]

    async def drifted(self, truth, saying=""):
        def holds(obj):
            found = condition(obj, "Drifted") or {"status": None}
            return found["status"] == truth and saying in found["message"]

        return condition({"status": await self.seen(holds)}, "Drifted")

    async def seen(self, check):
        """The status, also that of a suspended object, whose generation is not observed."""
        last = {}

        async def holds():
            last.update(await self.world.get(self.name))
            return "status" in last and check(last)

        await self.world.until(
            self.name, holds, timeout=PATIENCE, describe=lambda: json.dumps(last.get("status"))
        )
        return last["status"]

    async def runs(self):
        return (await self.world.get(self.name))["status"].get("runCount", 0)


class StackDriver(Driver):
    """A YAML program with Pulumi's built-in Stash is quick, but only a file can be edited."""

    kind = "stack"

    async def open(self, *, editable):
        self.stacks, self._editable = Stacks(self.world), editable
        await self.stacks.use()

    def files(self, name, text):
        if self._editable:
            wanted = FILES_PROGRAM.replace('config.require_object("files")', repr({name: text}))
            replaces = 'new["text"], replaces=["text"] * (old["text"] == "stuck"), '
            wanted = wanted.replace('!= new["text"])', f"!= {replaces}delete_before_replace=True)")
            return files_project() | {"__main__.py": wanted}
        properties = {"input": {"text": text, "token": "${token}"}}
        resources = {name: {"type": "pulumi:index:Stash", "properties": properties}}
        config = {"token": {"type": "string", "secret": True}}
        return {"Pulumi.yaml": yaml_project({"text": text}, resources=resources, config=config)}

    def object(self, **spec):
        spec |= {"config": {"folder": str(self.stacks.folder)}} if self._editable else {}
        token = {"token": secret_ref("given", "TOKEN")}
        return self.stacks.stack(sourceRef=SOURCE, secretsRef=token, destroyOnFinalize=True, **spec)

    async def live(self):
        if self._editable:
            return self.stacks.files()
        return {
            each["urn"].rpartition("::")[2]: each["inputs"]["input"]["text"]
            for each in (self.stacks.checkpoint() or {}).get("resources") or ()
            if each["type"] == "pulumi:index:Stash"
        }

    async def edit_by_hand(self, name, text):
        (self.stacks.folder / name).write_text(text)

    async def drift_destructively(self):
        await self.edit_by_hand("first", "stuck")

    async def move_to(self, target):
        await self.world.edit(self.name, stack=target)

    async def exists_at(self, target):
        return "::first" in json.dumps(self.stacks.checkpoint(target))

    async def state(self):
        return {path: path.read_bytes() for path in self.stacks.state.rglob("*") if path.is_file()}

    async def break_checks(self):
        for name in self.stacks.files():
            (self.stacks.folder / name).unlink()
            (self.stacks.folder / name).mkdir()

    async def hold_next_run(self, name, text):
        self._gate, project = Gate(self.world.dir / "gate"), self.files(name, text)["Pulumi.yaml"]
        return {
            "Pulumi.yaml": json.dumps(json.loads(project) | {"variables": self._gate.variables})
        }

    async def run_is_held(self):
        await self._gate.reached()

    async def let_cancel_end_the_run(self):
        stack = await self.world.get(self.name)

        async def interrupted():
            logs = await read_logs(self.world.client, stack)
            return logs and "^C received" in logs[0].text

        await until(interrupted)
        await self.release_run()

    async def release_run(self):
        self._gate.open()


class CloudFormationDriver(Driver):
    kind = "cloudformationstack"
    _movable = False

    async def open(self, *, editable):
        ministack = self.request.getfixturevalue("ministack")
        self.aws = await self.cleanup.enter_async_context(fake_aws(ministack))
        self.world.env |= {"AWS_ENDPOINT_URL": self.aws.url, "AWS_REGION": REGION}
        self.settings = {"aws_region": REGION}

    def files(self, name, text):
        properties = {"Name": f"/app/{name}", "Type": "String", "Value": text}
        if self._movable:
            properties["Name"] = {"Fn::Sub": f"/${{AWS::StackName}}/{name}"}
        properties["Description"] = {"Ref": "TOKEN"}
        template = {
            "Parameters": {"TOKEN": {"Type": "String", "NoEcho": True}},
            "Resources": {name: {"Type": "AWS::SSM::Parameter", "Properties": properties}},
            "Outputs": {"text": {"Value": text}},
        }
        return {"template.yaml": json.dumps(template)}

    def object(self, **spec):
        own = {"interval": "100h", "pollInterval": "100ms", "destroyStackOnDeletion": True}
        given = [{"kind": "Secret", "name": "given"}]
        return cloudformation_stack(parametersFrom=given, **own | spec)

    async def live(self):
        found = await self.aws.call("get_parameters_by_path", "ssm", Path="/app")
        return {each["Name"].rpartition("/")[2]: each["Value"] for each in found["Parameters"]}

    async def edit_by_hand(self, name, text):
        edit = {"Value": text, "Type": "String", "Description": TOKEN, "Overwrite": True}
        await self.aws.call("put_parameter", "ssm", Name=f"/app/{name}", **edit)

    async def drift_destructively(self):
        template = json.loads(self.files("first", "one")["template.yaml"])
        template["Resources"] |= json.loads(self.files("theirs", "x")["template.yaml"])["Resources"]
        given = [{"ParameterKey": "TOKEN", "ParameterValue": TOKEN}]
        tags = (await self.aws.stack("app"))["Tags"]
        await self.aws.call(
            "update_stack",
            StackName="app",
            TemplateBody=json.dumps(template),
            Parameters=given,
            Tags=tags,
        )

        async def updated():
            return (await self.aws.stack("app"))["StackStatus"] == "UPDATE_COMPLETE"

        await until(updated)

    async def make_movable(self):
        self._movable = True
        return {}

    async def move_to(self, target):
        await self.world.edit(self.name, stackName=target)

    async def exists_at(self, target):
        found = await self.aws.call("get_parameters_by_path", "ssm", Path=f"/{target}")
        return bool(found["Parameters"])

    async def state(self):
        stack = await self.aws.stack("app")
        events = await self.aws.call("describe_stack_events", StackName="app")
        return stack["StackStatus"], stack.get("LastUpdatedTime"), events["StackEvents"]

    async def break_checks(self):
        self.aws.faults.deny("DetectStackDrift")

    async def hold_next_run(self, name, text):
        template = json.loads(self.files(name, text)["template.yaml"])
        template["Resources"] = {
            "Gate": GATE,
            name: template["Resources"][name] | {"DependsOn": "Gate"},
        }
        return {"template.yaml": json.dumps(template)}

    async def run_is_held(self):
        async def updating():
            return (await self.aws.stack("app"))["StackStatus"] == "UPDATE_IN_PROGRESS"

        await until(updating)

    async def let_cancel_end_the_run(self):
        await until(lambda: self.aws.faults.count("CancelUpdateStack"))
        await self.release_run()

    async def release_run(self):
        await self.aws.signal("app")


class ClusterDriver(Driver):
    """The resource is a ConfigMap, written as an account whose rights a test can take away."""

    watched = True
    own_kind = ""

    async def open(self, *, editable):
        self.cluster, group = Live(self.world.client, self.world.namespace), "rbac.authorization"
        self._rights = manifest(
            "RoleBinding",
            "deployer",
            f"{group}.k8s.io/v1",
            roleRef={"apiGroup": f"{group}.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            subjects=[{"kind": "ServiceAccount", "name": "deployer"}],
        )
        await self.world.apply(manifest("ServiceAccount", "deployer"), self._rights)

    def object(self, **spec):
        spec = {"sourceRef": SOURCE, "serviceAccountName": "deployer"} | self.fields() | spec
        return manifest(self.own_kind, "app", "sealane.dev/v1", spec=spec)

    async def _all(self, resource):
        return await self.world.client.list(resource, self.world.namespace)

    async def live(self):
        found = [each for each in await self._all(CONFIG_MAPS) if "token" in each.get("data", {})]
        return {each["metadata"]["name"]: each["data"]["text"] for each in found}

    async def edit_by_hand(self, name, text):
        await self.cluster.patch(config_map(name), {"data": {"text": text}}, manager="other")

    async def drift_destructively(self):
        edit = {"data": {"text": "stuck"}, "immutable": True}
        await self.cluster.patch(config_map("first"), edit, manager="other")

    async def make_movable(self):
        """The object's Cluster is pointed at either server. Each has a Cluster of its own too."""
        planes = map(self.request.getfixturevalue, ("plane", "member_plane"))
        self._planes, self._clusters = dict(zip(("app", "other"), planes, strict=True)), {}
        for name, plane in self._planes.items():
            client = KubeClient(load_connection(plane.kubeconfig))
            await self.cleanup.enter_async_context(client)
            self._clusters[name] = Live(client, self.world.namespace)
            await self._add_cluster(name, name)
        namespace = {"metadata": {"name": self.world.namespace}}
        await self._clusters["other"].client.create(NAMESPACES, namespace)
        await self.move_to("app")
        return {"clusterRef": {"name": "member"}, "serviceAccountName": ""}

    async def move_to(self, target):
        await self._add_cluster("member", target)

    async def _add_cluster(self, name, target):
        provider = {"namespace": self.world.namespace}
        await add_cluster(self.world, self._planes[target], name, provider=provider)

    async def exists_at(self, target):
        return bool(await self._clusters[target].get(config_map("first")))

    async def state(self):
        """Helm's records are Secrets. So is the rendering that a chart's plan keeps for its run."""
        obj = await self.world.get(self.name)
        planned = f"sealane-plan-{obj['metadata']['uid']}"
        secrets = [each["metadata"] for each in await self._all(SECRETS)]
        return obj["status"].get("inventory"), [each for each in secrets if each["name"] != planned]

    async def break_checks(self):
        await self.cluster.delete(self._rights)

    async def run_is_held(self):
        await until(lambda: self.cluster.get(HELD))

    async def release_run(self):
        counts = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
        conditions = [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ]
        status = dict.fromkeys(counts, 1) | {"observedGeneration": 1, "conditions": conditions}
        await self.cluster.patch(HELD, {"status": status}, subresource="status")


class ManifestSetDriver(ClusterDriver):
    kind, own_kind = "manifestset", "ManifestSet"
    folder = "app"

    def files(self, name, text):
        return {"app/all.yaml": json.dumps(config_map(name, text=text, token="${TOKEN}"))}

    def fields(self):
        return {"path": "app", "substituteFrom": [{"kind": "Secret", "name": "given"}]}

    async def hold_next_run(self, name, text):
        after = {DEPENDS_ON: f"apps/namespaces/{self.world.namespace}/Deployment/held"}
        waiting = config_map(name, after, text=text, token="${TOKEN}")
        return {"app/all.yaml": json.dumps(waiting), "app/held.yaml": json.dumps(HELD)}


class ChartDriver(ClusterDriver):
    kind, own_kind = "chartrelease", "ChartRelease"
    folder = "chart/templates"

    def files(self, name, text):
        body = json.dumps(config_map(name, text=text, token="{{ .Values.token }}"), indent=1)
        return chart_files(templates={"config.yaml": body}, under="chart")

    def fields(self):
        given = {"kind": "Secret", "name": "given", "valuesKey": "TOKEN", "targetPath": "token"}
        return {"chart": "chart", "valuesFrom": [given]}

    async def hold_next_run(self, name, text):
        return {"chart/templates/held.yaml": json.dumps(HELD)}


class IngressDriver(ChartDriver):
    kind, own_kind = "ingresscontroller", "IngressController"

    def fields(self):
        return {"helmOptions": super().fields()}


DRIVERS = [StackDriver, CloudFormationDriver, ManifestSetDriver, ChartDriver]
VARIANTS = [IngressDriver]
"""Kinds that share an engine with one above, and so get only the short scenario."""
