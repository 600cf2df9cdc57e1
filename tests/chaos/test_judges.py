"""Each verdict of the chaos run can go either way, and its plan keeps its promises."""

import base64

import pytest

from chaos.judges import MIB, Identities, Losses, Memory, Passage, Secrets, differences, strays
from chaos.judges import skipped_stages as skipped
from chaos.markers import SECRETS, TOKEN
from chaos.plan import KILLS_END, OPERATOR_KILLS, Edit, Fault, Refactoring, make_plan

STAGES = (("one",), ("two",), ("three",))


@pytest.mark.parametrize("seconds", [30, 60, 1200])
def test_every_seed_plays_every_fault_and_edit_and_spares_the_last_life(seconds):
    for seed in range(30):
        plan = make_plan(seed, seconds)
        assert plan == make_plan(seed, seconds) != make_plan(seed + 1, seconds)
        assert {strike.fault for strike in plan.strikes} == {*Fault}
        assert {push.edit for push in plan.pushes} == {*Edit}
        assert all(plan.refactorings[each] for each in Refactoring)
        kills = [strike.at for strike in plan.strikes if strike.fault in OPERATOR_KILLS]
        assert max(kills) <= seconds * KILLS_END


def test_what_is_stale_or_missing_has_not_converged():
    assert differences({"a": "v2", "b": "v2", "c": "v2"}, {"a": "v2", "b": "v1", "d": "v1"}) == [
        "b should be 'v2', and is 'v1'",
        "c should be 'v2', and is missing",
    ]


def test_what_nobody_wants_has_leaked():
    assert strays({"a", "b"}, ["a", "c"]) == ["c is left, and is not wanted"]


def test_only_what_is_no_longer_wanted_may_be_deleted():
    identities, wanted = Identities(), {"kept", "lost", "swapped", "elsewhere"}
    first = {"kept": "1", "lost": "2", "swapped": "3", "pruned": "4"}
    assert identities.see("here", first, wanted) == []
    assert identities.see("there", {"elsewhere": "5"}, wanted) == []
    assert identities.see("here", {"kept": "1", "swapped": "6"}, wanted) == [
        "lost (2) was deleted",
        "swapped (3) was made again as 6",
    ]


def test_data_is_lost_if_it_is_gone_made_again_or_held_only_by_a_finalizer():
    def live(**uids):
        return {name: {"metadata": {"uid": uid}} for name, uid in uids.items()}

    losses = Losses()
    assert losses.see("Claim", live(kept="1", lost="2", swapped="3")) == []
    assert losses.see("Volume", live(other="4")) == []
    later = live(kept="1", swapped="5", new="6", doomed="7")
    later["doomed"]["metadata"]["deletionTimestamp"] = "2027-03-01T09:30:00Z"
    assert losses.see("Claim", later) == [
        "lost (2) was deleted",
        "swapped (3) was made again as 5",
        "doomed (7) is being deleted",
    ]


@pytest.mark.parametrize(
    ("ready", "steps", "finding"),
    [
        pytest.param({"one": 70, "two": 90}, [], "", id="in order"),
        pytest.param({"two": 90}, [], "before one was Ready", id="the first never was"),
        pytest.param({"one": 70, "two": 101}, [], "before two was Ready", id="too late"),
        pytest.param({"one": 70, "two": 95}, [], "soaked 5.0s of 10", id="a short soak"),
        pytest.param({"one": 70, "two": 95}, [(96, 30), (98, -30)], "", id="the clock jumped"),
        pytest.param({"one": 70, "two": 95}, [(94, 30)], "soaked 5.0s", id="it jumped before"),
        pytest.param({"one": 70, "two": 95}, [(96, -30)], "soaked 5.0s", id="it went back"),
    ],
)
def test_a_stage_follows_the_soak_of_every_earlier_one(ready, steps, finding):
    times = {(cluster, "R"): at for cluster, at in ready.items()} | {("one", "older"): 0}
    found = list(skipped(Passage({("three", "R"): 100}, times), STAGES, 10, steps))
    assert [finding in each for each in found] == ([True] if finding else [])


@pytest.mark.parametrize("prefix", ["", "a", "al", "alice:"])
def test_a_secret_is_found_as_it_is_and_inside_base64(prefix):
    secrets, plain = Secrets(SECRETS), f"{prefix}{TOKEN}!"
    for text in (plain, base64.b64encode(plain.encode()).decode()):
        [finding] = secrets.shown("the log", f"it said {text}")
        assert finding.startswith("the token shows in the log")
    assert secrets.shown("the log", f"it said {prefix}[secret]") == []


@pytest.mark.parametrize(
    ("seconds", "mebibytes", "flat"),
    [
        pytest.param(300, lambda t: 60 + min(t, 50), True, id="it warms up"),
        pytest.param(300, lambda t: 100 + 50 * (t == 299), True, id="a spike"),
        pytest.param(300, lambda t: 100 + t / 20, False, id="a slow leak"),
        pytest.param(30, lambda t: 100 + t, True, id="a short life is judged loosely"),
        pytest.param(30, lambda t: 100 + t * 10, False, id="but is judged"),
    ],
)
def test_memory_must_be_flat_after_the_warm_up(seconds, mebibytes, flat):
    memory = Memory.of([(t, mebibytes(t) * MIB) for t in range(seconds)])
    assert (not memory.growth()) == flat
