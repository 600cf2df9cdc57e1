"""What really exists, read from the members, Pulumi's backend and AWS, and not from any status."""

import base64
import contextlib
import gzip
import json
from pathlib import Path
from typing import NamedTuple

from chaos.apps import MEMBERS
from chaos.scene import Scene
from sealane.api.model import Json
from sealane.kube.resources import CONFIG_MAPS, SECRETS
from tests.support.aws import FakeAws


class Thing(NamedTuple):
    id: str
    text: str


Things = dict[str, Thing]


def config_map_thing(obj: Json) -> tuple[str, Thing]:
    metadata = obj["metadata"]
    name = f"{metadata['namespace'].rpartition('-')[2]}/{metadata['name']}"
    return name, Thing(metadata["uid"], obj.get("data", {}).get("text", ""))


def in_pulumi(backend: Path) -> Things:
    found = {}
    for file in backend.glob(".pulumi/stacks/*/*.json"):
        with contextlib.suppress(FileNotFoundError):
            state = json.loads(file.read_bytes())["checkpoint"].get("latest") or {}
            stack, resources = f"pulumi/{file.stem}", state.get("resources") or ()
            # Such a stack is kept on purpose, as the only record of what may have been made.
            if resources or not state.get("pending_operations"):
                found[stack] = Thing("a stack", "")
            for each in resources:
                if each["type"] == "pulumi:pulumi:Stack":
                    found[stack] = Thing("a stack", each.get("outputs", {}).get("text", ""))
                elif each["type"] == "pulumi:index:Stash":
                    name = f"{stack}/{each['urn'].rpartition('::')[2]}"
                    found[name] = Thing(each["id"], each["inputs"]["input"]["text"])
    return found


async def in_aws(aws: FakeAws) -> Things:
    found = {}
    for stack in await _stacks(aws):
        outputs = {each["OutputKey"]: each["OutputValue"] for each in stack.get("Outputs", ())}
        # A stack under review is only the holder of a first change set.
        id = "" if stack["StackStatus"] == "REVIEW_IN_PROGRESS" else stack["StackId"]
        found[f"aws/{stack['StackName']}"] = Thing(id, outputs.get("text", ""))
    query: Json = {"Path": "/chaos", "Recursive": True}
    while query.get("NextToken") != "":
        page = await aws.call("get_parameters_by_path", "ssm", **query)
        for each in page["Parameters"]:
            found[each["Name"].replace("/chaos", "aws")] = Thing("a parameter", each["Value"])
        query["NextToken"] = page.get("NextToken", "")
    return found


def change_sets(aws: FakeAws) -> list[str]:
    return [f"change set {arn}" for arn, each in aws.answers.sets.items() if not each.executed]


async def helm_records(scene: Scene) -> list[Json]:
    """Every revision of every release, oldest first."""
    records = []
    for cluster, member in MEMBERS.items():
        client, namespace = scene.clients[member], scene.namespace(cluster)
        for secret in await client.list(SECRETS, namespace, selector="owner=helm"):
            packed = base64.b64decode(base64.b64decode(secret["data"]["release"]))
            records.append(json.loads(gzip.decompress(packed)))
    return sorted(records, key=lambda record: record["version"])


async def everything(scene: Scene) -> dict[str, str]:
    found = in_pulumi(scene.backend) | await in_aws(scene.aws)
    for cluster, member in MEMBERS.items():
        listed = await scene.clients[member].list(CONFIG_MAPS, scene.namespace(cluster))
        found |= map(config_map_thing, listed)
    texts = {name: thing.text for name, thing in found.items()}
    for record in await helm_records(scene):
        version = record["chart"]["metadata"]["version"]
        texts[f"helm/{record['name']}"] = f"{version} {record['info']['status']}"
    return texts


async def _stacks(aws: FakeAws) -> list[Json]:
    stacks = (await aws.call("describe_stacks"))["Stacks"]
    return [stack for stack in stacks if stack["StackStatus"] != "DELETE_COMPLETE"]
