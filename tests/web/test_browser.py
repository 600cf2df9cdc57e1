"""The web UI in a real Chromium, in front of a real API server and operator."""

import contextlib

import pytest
from playwright.async_api import expect

from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.web.server import serving
from tests.support.browser import running_browser
from tests.support.fleet import stage
from tests.support.manifests import Sets, config_map
from tests.support.members import Relay
from tests.support.pulumi import yaml_project
from tests.support.world import git_source

pytestmark = pytest.mark.packages

expect.set_options(timeout=60_000)


@pytest.fixture
async def page():
    async with running_browser() as browser:
        page, errors = await (await browser.new_context()).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


@contextlib.asynccontextmanager
async def opened(page, world, client=None):
    """Yield the address of the objects' pages, up to the kind."""
    async with serving(client or world.client, [world.namespace], 0) as link:
        await page.goto(link)
        await expect(page.locator("#link")).to_have_text("Live")
        yield link.partition("#")[0] + "#/object"


def button(page, name, within="main"):
    return page.locator(within).get_by_role("button", name=name, exact=True)


async def confirm(page, name):
    await button(page, name).click()
    await button(page, name, "dialog").click()
    await expect(page.locator("dialog")).to_be_hidden()


async def test_a_plan_is_applied_only_once_its_approval_is_confirmed(page, world):
    sets = Sets(world)
    await sets.push(app=[config_map("app", size="small")])
    await sets.start()
    await sets.ready()
    await world.edit("manifestset/app", approval="Always")
    await sets.push(app=[config_map("app", size="large")])
    async with opened(page, world):
        await page.get_by_role("link", name="ManifestSet/app").click()
        await expect(page.locator(".field .bad")).to_contain_text("small")
        await expect(page.locator(".field .good")).to_contain_text("large")

        await button(page, "Approve").press("Enter")
        await expect(button(page, "Cancel", "dialog")).to_be_focused()
        await page.keyboard.press("Enter")
        await world.settle()
        assert (await sets.get(config_map("app")))["data"] == {"size": "small"}

        await confirm(page, "Approve")
        await expect(page.locator(".title .badge")).to_contain_text("Ready")
        assert (await sets.get(config_map("app")))["data"] == {"size": "large"}

        await confirm(page, "Suspend")
        await expect(button(page, "Resume")).to_be_visible()
        assert (await world.get("manifestset/app"))["spec"]["suspend"]


async def test_a_rollout_is_watched_approved_paused_and_undone(page, fleet, world):
    await fleet.begin([stage("first"), stage("second")])
    await fleet.reaches(1, "COMPLETED")
    gated = stage("second", requireApproval=True, soakDuration="1h")
    await world.edit("rolloutsequence/main", stages=[stage("first"), gated])
    async with opened(page, world):
        cells, old = page.locator(".cell"), fleet.repo.git("rev-parse", "HEAD")[:7]
        await expect(cells).to_have_text([f"✓ {old}"] * 2)
        new = (await fleet.push("B"))[:7]
        await expect(cells).to_have_text([f"✓ {new}", f"✓ {old}"])

        await page.get_by_role("link", name="one", exact=True).focus()
        for key in ("ArrowRight", "ArrowDown"):
            await page.keyboard.press(key)
        await expect(cells.last).to_be_focused()
        await page.keyboard.press("/")
        await page.keyboard.type("two")
        await expect(cells).to_have_text([f"✓ {old}"])
        shared = await page.context.new_page()
        await shared.goto(page.url)
        assert "token" not in shared.url
        await expect(shared.locator(".cell")).to_have_text([f"✓ {old}"])
        await shared.close()
        await page.get_by_role("searchbox").clear()

        await page.locator("a.rollout").click()
        await confirm(page, "Approve")
        await expect(page.locator(".timeline > li").last).to_contain_text("1h, ends in")
        assert await fleet.versions() == ["B", "B"]

        await confirm(page, "Pause")
        await expect(page.locator(".title .badge").first).to_contain_text("Paused")
        await fleet.reaches(2, "PAUSED")

        await confirm(page, "Undo")
        await page.get_by_role("link", name="Fleet", exact=True).click()
        await expect(cells).to_have_text([f"✓ {old}"] * 2)
        assert await fleet.versions() == ["A", "A"]


async def test_markup_in_a_commit_an_output_and_a_log_stays_text(page, stacks, world):
    markup = "<img src=x onerror=alert(1)><script>alert(2)</script><u>under</u>"
    stacks.repo.commit({"Pulumi.yaml": yaml_project({"greeting": markup})}, message=markup)
    unreadable = yaml_project(variables={"text": {"fn::readFile": markup}})
    source = {"kind": "GitSource", "name": "source"}
    await world.apply(git_source(stacks.repo.url), stacks.stack(sourceRef=source))
    await world.start()
    alerts = []
    page.on("dialog", lambda dialog: alerts.append(dialog.message))
    async with opened(page, world) as objects:
        await page.goto(f"{objects}/GitSource/{world.namespace}/source")
        await expect(page.locator(".subject")).to_have_text(markup)
        await expect(page.locator("main :is(img, script, u)")).to_have_count(0)
        await page.goto(f"{objects}/Stack/{world.namespace}/app")
        await world.ready("stack/app")
        for place in (".value", ".subject"):
            await expect(page.locator(place).first).to_contain_text(markup)
        stacks.repo.commit({"Pulumi.yaml": unreadable})
        await world.request("gitsource/source")
        await expect(page.locator(".log").first).to_contain_text(markup)
        await expect(page.locator("main :is(img, script, u)")).to_have_count(0)
    assert not alerts


async def test_it_says_when_it_lacks_a_token_a_cluster_or_its_server(page, plane, world):
    main, banner = page.locator("main"), page.locator("#banner")
    async with Relay(plane) as relay:
        (path := world.dir / "relayed").write_text(relay.kubeconfig)
        async with KubeClient(load_connection(path)) as client:
            async with opened(page, world, client) as objects:
                await expect(main).to_contain_text("No fleet yet")
                relay.cut()
                stranger = await page.context.browser.new_page()
                await stranger.goto(f"{objects}/Stack/{world.namespace}/app")
                await expect(stranger.locator("main")).to_contain_text("needs its token")
                await expect(banner).to_contain_text("The cluster does not answer")
            await expect(banner).to_contain_text("has stopped")
