"""What we send to AWS and expect of it, held to botocore's model. ministack is more forgiving."""

import ast
import asyncio
import re
from pathlib import Path
from types import SimpleNamespace

import botocore.session
import pytest
from aiohttp import web
from botocore import xform_name
from botocore.validate import validate_parameters

from sealane.base.aws import AwsSessions
from sealane.kinds.cloudformation import run as steps
from sealane.kinds.cloudformation.aws import changes
from sealane.kinds.cloudformation.aws.change_set import change_set_name, change_set_request, token
from sealane.kinds.cloudformation.aws.client import Aws, AwsError, NoAnswer, Throttled
from sealane.kinds.cloudformation.aws.observe import LiveStack
from sealane.kinds.cloudformation.decide import Observed, Owner, Step, decide_apply
from sealane.kinds.cloudformation.inputs import ALL_CAPABILITIES, RunSpec
from sealane.kinds.cloudformation.model import CloudFormationTarget
from sealane.kinds.cloudformation.tags import MAX_TAGS
from tests.support.api_proxy import serving


@pytest.fixture(scope="module")
def model():
    return botocore.session.get_session().get_service_model("cloudformation")


@pytest.fixture(scope="module")
def source():
    # The capitalised names in settings.py are environment variables, not values of the API.
    files = (f for f in Path(steps.__file__).parent.rglob("*.py") if f.name != "settings.py")
    return [node for file in files for node in ast.walk(ast.parse(file.read_text()))]


def texts(nodes):
    return [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def test_every_call_names_an_operation_its_parameters_and_what_it_pages(model, source):
    operations = {xform_name(name): model.operation_model(name) for name in model.operation_names}
    checked = set()
    for call in source:
        method = getattr(getattr(call, "func", None), "attr", "")
        words = (
            texts(n for a in call.args for n in ast.walk(a)) if method in ("call", "items") else []
        )
        if not words or words[0] in ("s3", "cloudformation"):
            continue
        operation = operations[words[0]]
        assert {k.arg for k in call.keywords if k.arg} <= set(operation.input_shape.members)
        if method == "items":
            assert {words[1], "NextToken"} <= set(operation.output_shape.members)
        checked.add(words[0])
    assert len(checked) >= 14


def test_every_status_and_error_code_that_we_name_exists(model, source):
    shapes = map(model.shape_for, model.shape_names)
    values = {value for shape in shapes for value in getattr(shape, "enum", ())}
    named = {text for text in texts(source) if re.fullmatch(r"[A-Z]+(_[A-Z]+)+", text)}
    assert {"REVERT_DRIFT", "EXECUTE_FAILED"} <= named <= values
    assert set(steps._RACES) <= {shape.error_code for shape in model.error_shapes}
    assert set(changes._ACTIONS) == set(model.shape_for("ChangeAction").enum) - {
        "Modify",
        "Dynamic",
    }
    assert set(ALL_CAPABILITIES) == set(model.shape_for("Capability").enum)
    assert model.shape_for("Tags").metadata["max"] == MAX_TAGS


def test_no_status_gets_a_stack_deleted_that_has_worked_or_is_not_ours(model):
    deleted = {
        (status, owner)
        for status in model.shape_for("StackStatus").enum
        for owner in Owner
        if decide_apply(Observed(status, owner)) is Step.DELETE_STACK
    }
    assert deleted == {("ROLLBACK_COMPLETE", Owner.US)}


async def test_a_change_sets_request_name_and_token_fit(model):
    role = "arn:aws:iam::123456789012:role/deploy"
    target = CloudFormationTarget(stack_name="app", region="eu-west-1", service_role_arn=role)
    work = RunSpec(target, SimpleNamespace(text="{}"), {"A": "b"}, {"c": "d"}, repair=True)
    run = SimpleNamespace(id="0a_b", generation=1, revision="release/é@sha256:" + "f" * 200)
    request = await change_set_request(
        None, work, LiveStack(id="arn:aws:x"), work.tags, create=False
    )
    names = {
        "ChangeSetName": change_set_name(run),
        "ClientRequestToken": token(run, "delete_stack"),
    }
    shape = model.operation_model("CreateChangeSet").input_shape
    validate_parameters(request | {"ChangeSetName": names["ChangeSetName"]}, shape)
    for name, value in names.items():
        limits = model.shape_for(name).metadata
        assert re.fullmatch(limits["pattern"], value) and len(value) <= limits["max"]


def test_each_partition_has_its_own_domain():
    regions = ("eu-west-1", "cn-north-1", "eusc-de-east-1", "unknown")
    domains = ["amazonaws.com", "amazonaws.com.cn", "amazonaws.eu", "amazonaws.com"]
    assert list(map(AwsSessions({}).domain, regions)) == domains


async def test_failures_are_told_apart_and_shared_by_all_who_wait(monkeypatch):
    monkeypatch.setattr("sealane.kinds.cloudformation.aws.client._THROTTLED_TRIES", 1)
    error = "<ErrorResponse><Error><Code>{}</Code></Error></ErrorResponse>".format
    cases = [
        (400, error("RequestThrottled"), Throttled),
        (429, error("Other"), Throttled),
        (400, error("RequestTimeout"), NoAnswer),
        (200, "a proxy's page", NoAnswer),
        (400, error("LimitExceededException"), AwsError),
    ]
    answers = [web.Response(status=status, text=text) for status, text, _ in cases]

    async def answer(_):
        return answers.pop(0)

    async with serving(answer) as url:
        aws = Aws(AwsSessions({"AWS_ENDPOINT_URL": url}), 2)
        for _, _, kind in cases:
            asking = (aws.own_account("eu-west-1") for _ in range(3))
            assert set(map(type, await asyncio.gather(*asking, return_exceptions=True))) == {kind}
