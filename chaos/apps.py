"""What git wants of each app: its files, its object, and what should then exist. No I/O."""

import json
from dataclasses import dataclass, field

from chaos.plan import APPS, FLEET
from sealane.api.model import Json
from tests.support.aws import cloudformation_stack
from tests.support.charts import chart_files
from tests.support.drivers import SOURCE
from tests.support.fleet import release, sequence
from tests.support.manifests import config_map, manifest
from tests.support.pulumi import secret_ref, yaml_project

MEMBERS = {"one": "east", "two": "west", "three": "east", "four": "west"}
"""Each Cluster is the namespace of its own name on one of two API servers."""
STAGES = (("one",), ("two",), ("three", "four"))
SERVERS = ("east", "west")
"""Each is also a Cluster, and a stage of the sequence that upgrades them."""
UPGRADE = "upgrade"
_GIVEN = {"kind": "Secret", "name": "given"}


def chaos_sequence(*stages: Json, upgrades: bool = False, **spec: object) -> Json:
    """No step of the clock reaches a deadline, so no outage has that excuse to fail a rollout."""
    if not upgrades:
        spec["autoUpgradeConfig"] = {"rolloutCreationScope": {"upgradeTypes": []}}
    found: Json = sequence(*(each | {"deadline": "30d"} for each in stages), **spec)
    return found


@dataclass
class App:
    """Each item is one resource, and holds the version. Neither an item's name, nor that of a
    stack or a release, is ever used again, so whatever is left of an earlier life shows.
    """

    name: str
    backend: str
    life: int = 1
    version: int = 1
    items: list[str] = field(default_factory=list)
    broken: bool = False
    exists: bool = True

    @property
    def kind(self) -> str:
        return APPS[self.name]

    @property
    def target(self) -> str:
        return f"{self.name}-{self.life}"

    @property
    def text(self) -> str:
        return f"v{self.version}"

    def files(self) -> dict[str, str]:
        raise NotImplementedError

    def object(self) -> Json:
        raise NotImplementedError

    def wanted(self) -> dict[str, str]:
        """The text of each thing, under the name that `chaos.survey` gives it."""
        raise NotImplementedError


class Stack(App):
    def files(self) -> dict[str, str]:
        properties = {"input": {"text": self.text, "token": "${token}"}}
        stash = {"type": "pulumi:index:Stash", "properties": properties}
        # Pulumi quotes a secret path that it cannot read, but only a plain one makes it fail.
        bad = {"quoted": {"fn::readFile": "${token}"}, "bad": {"fn::readFile": "missing"}}
        project = yaml_project(
            {"text": self.text, "token": "${token}"},
            resources=dict.fromkeys(self.items, stash),
            config={"token": {"type": "string", "secret": True}},
            variables=bad if self.broken else {},
        )
        return {"Pulumi.yaml": project}

    def object(self) -> Json:
        spec = {
            "stack": self.target,
            "backend": self.backend,
            "sourceRef": SOURCE,
            "repoDir": self.name,
            "watchPaths": [self.name],
            "destroyOnFinalize": True,
            "envRefs": {"PULUMI_CONFIG_PASSPHRASE": secret_ref("pulumi", "passphrase")},
            "secretsRef": {"token": secret_ref("given", "TOKEN")},
        }
        return manifest("Stack", self.name, "pulumi.com/v1", spec=spec)

    def wanted(self) -> dict[str, str]:
        stack = f"pulumi/{self.target}"
        return dict.fromkeys([stack, *(f"{stack}/{item}" for item in self.items)], self.text)


class CloudFormationStack(App):
    def files(self) -> dict[str, str]:
        def parameter(item: str) -> Json:
            name = {"Fn::Sub": f"/chaos/${{AWS::StackName}}/{item}"}
            given = {"Name": name, "Type": "String", "Value": self.text}
            return {"Type": "AWS::SSM::Parameter", "Properties": given}

        template = {
            "Parameters": {"TOKEN": {"Type": "String", "NoEcho": True}},
            "Resources": {item: parameter(item) for item in self.items},
            "Outputs": {"text": {"Value": self.text}, "token": {"Value": {"Ref": "TOKEN"}}},
        }
        return {"template.yaml": "Resources: [unclosed" if self.broken else json.dumps(template)}

    def object(self) -> Json:
        return cloudformation_stack(
            self.name,
            stackName=self.target,
            templatePath=f"{self.name}/template.yaml",
            parametersFrom=[_GIVEN],
            destroyStackOnDeletion=True,
            interval="1m",
            retryInterval="10s",
            pollInterval="1s",
        )

    def wanted(self) -> dict[str, str]:
        stack = f"aws/{self.target}"
        return dict.fromkeys([stack, *(f"{stack}/{item}" for item in self.items)], self.text)


class ManifestSet(App):
    @property
    def clusters(self) -> list[str]:
        return ["one" if self.name.endswith("a") else "two"]

    def files(self) -> dict[str, str]:
        objects = [config_map(item, text=self.text, token="${TOKEN}") for item in self.items]
        if self.broken:
            objects[-1]["metadata"]["labels"] = {"bad": "${TOKEN}!"}
        return {"all.yaml": "\n---\n".join(map(json.dumps, objects))}

    def object(self) -> Json:
        return self._on_its_cluster(path=self.name, substituteFrom=[_GIVEN])

    def wanted(self) -> dict[str, str]:
        return {f"{cluster}/{item}": self.text for cluster in self.clusters for item in self.items}

    def _on_its_cluster(self, **spec: object) -> Json:
        spec |= {"sourceRef": SOURCE, "clusterRef": {"name": self.clusters[0]}}
        return manifest(self.kind, self.name, "sealane.dev/v1", spec=spec)


class ChartRelease(ManifestSet):
    def files(self) -> dict[str, str]:
        text = super().files()["all.yaml"].replace("${TOKEN}", "{{ .Values.token }}")
        return chart_files(version=f"{self.version}.0.0", templates={"all.yaml": text})

    def object(self) -> Json:
        token = _GIVEN | {"valuesKey": "TOKEN", "targetPath": "token"}
        return self._on_its_cluster(name=self.target, chart=self.name, valuesFrom=[token])

    def wanted(self) -> dict[str, str]:
        return super().wanted() | {f"helm/{self.target}": f"{self.version}.0.0 deployed"}


class FleetRelease(ManifestSet):
    @property
    def clusters(self) -> list[str]:
        return [*MEMBERS]

    def object(self) -> Json:
        return release(FLEET, template={"substituteFrom": [_GIVEN]})


def make_apps(backend: str) -> dict[str, App]:
    kinds = (Stack, CloudFormationStack, ManifestSet, ChartRelease, FleetRelease)
    by_name = {kind.__name__: kind for kind in kinds}
    return {name: by_name[kind](name, backend) for name, kind in APPS.items()}
