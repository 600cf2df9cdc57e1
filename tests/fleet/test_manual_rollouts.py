from tests.support.fleet import release, sequence, stage
from tests.support.manifests import manifest


async def test_a_rollout_that_a_user_starts_reads_the_source_bypassing_the_cache(fleet, world):
    await fleet.join("one", "canary")
    await fleet.push("A")
    await fleet.start(sequence(stage("canary")), release())
    await fleet.reaches(1, "COMPLETED")

    fix = fleet.repo.commit(
        {"web/more.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s}}"}
    )
    spec = {"releaseRef": {"name": "web"}}
    await world.apply(manifest("Rollout", "urgent", "sealane.dev/v1", spec=spec))

    await fleet.reaches("urgent", "COMPLETED")
    assert fix in (await world.ready("fleetrelease/web"))["status"]["lastAppliedRevision"]
    assert await fleet.rollouts() == ["urgent", "web-1"]


async def test_what_is_too_large_to_freeze_starts_no_rollout(fleet, world):
    await fleet.join("one", "canary")
    await fleet.push("A")
    large = release(template={"substitute": {"A": "a" * 901 * 1024}})
    await fleet.start(sequence(stage("canary")), large)
    await world.in_state("fleetrelease/web", "Stalled", "are over the limit of 900 KiB")
    assert await fleet.rollouts() == []

    await world.apply(release())
    await fleet.reaches(1, "COMPLETED")
