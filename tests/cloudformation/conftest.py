import pytest

from tests.support.aws import REGION, cloudformation_stack, fake_aws, template
from tests.support.git import Repo
from tests.support.world import condition, git_source

APP = "cloudformationstack/app"


@pytest.fixture
async def aws(ministack, world):
    async with fake_aws(ministack) as aws:
        world.env["AWS_ENDPOINT_URL"] = aws.url
        yield aws
        await world.stop(interrupt=True)


class Deployer:
    """A repository, its GitSource, and an operator that deploys from it."""

    def __init__(self, world):
        self.world, self.repo = world, Repo(world.dir / "repo")

    async def start(self, files=None, **settings):
        commit = self.repo.commit(files or {"template.yaml": template()})
        await self.world.apply(git_source(self.repo.url))
        await self.restart(**settings)
        return commit

    async def restart(self, **settings):
        await self.world.restart(**{"aws_region": REGION} | settings)

    async def push(self, files):
        """`files` may be just the text of template.yaml."""
        commit = self.repo.commit({"template.yaml": files} if isinstance(files, str) else files)
        await self.world.request("gitsource/source")
        return commit

    async def deploy(self, name="app", **spec):
        await self.world.apply(cloudformation_stack(name, **spec))
        return await self.world.ready(f"cloudformationstack/{name}")

    async def failure(self, reason, name=APP):
        """The Ready condition's message, once it is False for this reason."""

        def failed(obj):
            ready = condition(obj) or {}
            return (ready.get("status"), ready.get("reason")) == ("False", reason)

        return condition(await self.world.wait(name, failed))["message"]

    async def waiting(self, unlike=None):
        """The plan that waits for approval, once it differs from `unlike`."""

        def has_plan(obj):
            plan = obj.get("status", {}).get("plan", {})
            return plan.get("waiting") and plan["id"] != (unlike or {}).get("id")

        return (await self.world.wait(APP, has_plan))["status"]["plan"]

    async def approve(self, plan):
        annotations = {"sealane.dev/approve": plan["id"]}
        await self.world.patch(APP, {"metadata": {"annotations": annotations}})


@pytest.fixture
def cfn(world, aws):
    return Deployer(world)
