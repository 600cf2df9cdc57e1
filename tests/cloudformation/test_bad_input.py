"""Input that cannot work is named in a condition before AWS hears anything."""

from aiohttp import web

from sealane.base.grants import Grants
from tests.support.api_proxy import serving
from tests.support.git import Repo
from tests.support.waiting import until
from tests.support.world import condition, git_source

TEMPLATE = "Parameters: {Stage: {Type: String}}\nResources: {Topic: {Type: AWS::SNS::Topic}}\n"
FILES = {
    "template.yaml": TEMPLATE,
    "empty.yaml": "\n",
    "huge.yaml": TEMPLATE.ljust(1_000_001, "#"),
    "large.yaml": TEMPLATE.ljust(51_201, "#"),
    "largest-inline.yaml": TEMPLATE.ljust(51_200, "#"),
    "nests.yaml": "Resources: {Part: {Type: AWS::CloudFormation::Stack,"
    " Properties: {TemplateURL: template.yaml}}}",
}
ROLE = "arn:aws:iam::123456789012:role/"


def pairs(field, *given):
    return {field: [{"key": key, "value": value} for key, value in given]}


# By reason: the start of the message, and the spec that earns it.
CASES = {
    "ArtifactFailed": {
        "spec.templatePath: the source has no file gone.yaml": {"templatePath": "gone.yaml"},
        "spec.templatePath: empty.yaml is empty": {"templatePath": "empty.yaml"},
        "spec.templatePath: huge.yaml is over AWS's 1000000 bytes": {"templatePath": "huge.yaml"},
    },
    "TemplateUploadFailed": {
        "spec.templatePath: large.yaml is over 51200 bytes": {"templatePath": "large.yaml"},
        "spec.templatePath: nests.yaml nests other templates": {"templatePath": "nests.yaml"},
    },
    "SpecInvalid": {
        "spec.stackName: AWS refuses 'my_stack'": {"stackName": "my_stack"},
        "spec.stackName: AWS refuses ''": {"stackName": None},
        "spec.stackTags[1]: the tag a is already set by spec.stackTags[0]": pairs(
            "stackTags", ("a", "1"), ("a", "2")
        ),
        "spec.stackTags[0]: the tag team is already set by --stack-tags": pairs(
            "stackTags", ("team", "mine")
        ),
        "spec.stackTags[0]: the tag cfn-flux-controller/name is already set": pairs(
            "stackTags", ("cfn-flux-controller/name", "other")
        ),
        "spec.stackTags[0]: the tag 'a' needs a key": pairs("stackTags", ("a", "")),
        "spec.stackTags[0]: the prefix aws: is reserved": pairs("stackTags", ("AWS:a", "1")),
        "spec.stackTags: AWS allows 50": pairs("stackTags", *((f"k{n}", "v") for n in range(47))),
        "spec.stackParameters[0]: the template has no parameter stage; did you mean Stage?": pairs(
            "stackParameters", ("stage", "live")
        ),
        "spec.stackParameters[1]: the parameter Stage is given twice": pairs(
            "stackParameters", ("Stage", "a"), ("Stage", "b")
        ),
        "spec.stackParameters: the parameter Stage must be text of 4096 bytes": pairs(
            "stackParameters", ("Stage", "\u00e9" * 2049)
        ),
        "spec.parametersFrom[0]: the template has no parameter Size": {
            "parametersFrom": [{"kind": "ConfigMap", "name": "values", "key": "Size"}]
        },
        "spec.serviceRoleArn: write it as": {"serviceRoleArn": "deployer"},
        "spec.assumeRoleArn: namespace": {"assumeRoleArn": f"{ROLE}someone-else"},
    },
}


def stack(name, spec):
    source = {"kind": "GitSource", "name": "source"}
    spec = {"stackName": name, "interval": "1h", "sourceRef": source, **spec}
    return {
        "apiVersion": "cloudformation.contrib.fluxcd.io/v1alpha1",
        "kind": "CloudFormationStack",
        "metadata": {"name": name},
        "spec": {field: value for field, value in spec.items() if value is not None},
    }


async def test_bad_input_is_named_and_costs_no_call_until_it_is_fixed(world, monkeypatch):
    calls, repo = [], Repo(world.dir / "repo")
    repo.commit(FILES)
    cases = [(reason, *case) for reason, group in CASES.items() for case in group.items()]

    async def refuse(request):
        calls.append(await request.text())
        return web.Response(status=403, text="<ErrorResponse><Error/></ErrorResponse>")

    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    async with serving(refuse) as url:
        world.env = {k: v for k, v in world.env.items() if not k.startswith("AWS_ENDPOINT_URL")}
        world.env["AWS_ENDPOINT_URL"] = url
        roles = Grants.parse([f"*={ROLE}{{namespace}}"])
        await world.start(aws_region="us-west-2", stack_tags=[{"team": "all"}], aws_roles=roles)
        await world.apply(git_source(repo.url, ref={"branch": "main"}))
        await world.ready("gitsource/source")
        await world.apply(*(stack(f"case-{n}", case[2]) for n, case in enumerate(cases)))

        for number, (reason, saying, _) in enumerate(cases):
            obj = await world.in_state(f"cloudformationstack/case-{number}", "Stalled")
            ready = condition(obj)
            found = (ready["status"], ready["reason"], ready["message"][: len(saying)])
            assert found == ("False", reason, saying)
        await world.settle()
        assert calls == []

        await world.edit("cloudformationstack/case-0", templatePath="largest-inline.yaml")
        await until(lambda: calls)
        await world.stop(interrupt=True)


def test_a_grant_holds_only_for_its_namespaces_and_roles():
    grants = Grants.parse([f"team-*={ROLE}{{namespace}}", f"ops={ROLE}*"])
    assert grants.allows("team-a", f"{ROLE}team-a")
    assert grants.allows("ops", f"{ROLE}path/admin")
    assert not grants.allows("team-a", f"{ROLE}team-ab")
    assert not grants.allows("other", f"{ROLE}other")
    assert not Grants().allows("ops", f"{ROLE}admin")
