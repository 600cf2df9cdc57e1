"""A hook that fails in a real container."""

from node_tests.test_real_pods import deploy, job, pod, unready
from tests.support.manifests import config_map, manifest


async def test_a_failed_hook_shows_the_end_of_its_log(world, tmp_path):
    spec = pod(tmp_path, "echo unreached")
    script = 'echo connecting; echo "password $KEY is wrong" >&2; exit 7'
    [setup] = pod(tmp_path, script, envFrom=[{"secretRef": {"name": "login"}}])["containers"]
    migration = job("migrate", spec | {"initContainers": [setup | {"name": "setup"}]})
    hook = {"argocd.argoproj.io/hook": "PreSync"}
    policy = {"argocd.argoproj.io/hook-delete-policy": "HookFailed"}
    migration["metadata"]["annotations"] = hook | policy
    login = manifest("Secret", "login", annotations=hook, stringData={"KEY": "hunter2"})
    sets = await deploy(world, login, migration, config_map("app"))

    message = (await unready(world, "is wrong")).message
    assert f"PreSync hook Job {world.namespace}/migrate" in message
    assert "(container setup, exit code 7) ends:" in message
    assert "password [secret] is wrong" in message
    assert await sets.get(config_map("app")) is None
