"""Events reach the API server, repeats are counted, and a lost one harms nothing."""

import pytest

from sealane.kube.resources import EVENTS
from sealane.runtime.events import Event, EventRecorder
from tests.support.api_proxy import refusal, running
from tests.support.world import git_source


@pytest.fixture
async def emit(world, proxy):
    obj = await world.apply(git_source("file:///unused", name="a" * 199 + "." + "b" * 53))
    recorder = EventRecorder(proxy.client, world.clock)

    async def emit(*events):
        for event in events:
            recorder.emit(obj, event)
        await recorder.flush(30)
        return await world.events()

    async with running(recorder.run()):
        yield emit


async def test_a_repeat_is_counted_on_the_first_event(world, emit):
    failed = Event("Failed", "no route", warning=True)
    await emit(failed, Event("Failed", "another cause"), failed)
    await world.clock.skip(120)
    other, repeated = await emit(failed)
    assert (other["type"], other["count"]) == ("Normal", 1)
    assert (repeated["type"], repeated["message"], repeated["count"]) == ("Warning", "no route", 3)
    assert repeated["lastTimestamp"] > repeated["firstTimestamp"]
    assert repeated["involvedObject"]["kind"] == "GitSource"


async def test_the_same_words_about_another_revision_are_another_event(emit):
    notes = [{"sealane.dev/revision": revision} for revision in ("one", "two")]
    events = await emit(*(Event("Applied", "no changes", annotations=each) for each in notes))
    assert [event["metadata"]["annotations"] for event in events] == notes


async def test_a_repeat_of_an_expired_event_starts_again(world, emit):
    (first,) = await emit(Event("Failed", "again"))
    await world.client.delete(EVENTS, world.namespace, first["metadata"]["name"])
    (second,) = await emit(Event("Failed", "again"))
    assert second["count"] == 1


async def test_an_event_that_cannot_be_sent_does_not_stop_the_next(proxy, emit):
    proxy.answers.append(refusal(500))
    unsendable = Event("NotText", "x", annotations={"revision": "\udcff"})
    events = await emit(Event("Refused", "x"), unsendable, Event("Sent", "x"))
    assert [event["reason"] for event in events] == ["Sent"]
