"""The short form of `make simulate` for upgrades, and proof that it notices faulty rules."""

import pytest

from sealane.fleet.planner import scheduler, soak
from sealane.fleet.upgrades import available_versions, skew_policy
from tests.support.upgrade_simulation import broken_promise


@pytest.mark.slow
def test_no_random_history_breaks_the_skew_or_any_other_promise():
    assert list(filter(None, map(broken_promise, range(25)))) == []


RARE = {
    "a failed minor": 954,
    "an obsolete version": 1898,
    "nodes follow an unlisted build": 2406,
    "a patch cures a lost API server": 4580,
}


@pytest.mark.parametrize("seed", RARE.values(), ids=RARE)
def test_rare_histories_keep_the_promises(seed):
    assert not broken_promise(seed)


def nothing(*_, **__):
    return None


FAULTS = {
    "no skew rule": (skew_policy.Upgrades, "_skew", nothing, "breaks the skew"),
    "no turns": (skew_policy.Upgrades, "_one_at_a_time", nothing, "two changes at once"),
    "no preflight": (skew_policy.Upgrades, "_preflight", nothing, "preflight"),
    "no wait for add-ons": (skew_policy.Upgrades, "_addons", nothing, "add-on"),
    "unwatched time counts": (soak.Soak, "_was_unwatched", nothing, "before it had soaked"),
    "a soak takes no time": (soak.Soak, "end", 0, "before it had soaked"),
    "no concurrency limit": (scheduler, "share_of", lambda *_: 99, "concurrency"),
    "nothing is proposed": (available_versions, "due_upgrades", lambda *_: [], "never"),
}


@pytest.mark.parametrize(("owner", "name", "fault", "complaint"), FAULTS.values(), ids=FAULTS)
@pytest.mark.slow
def test_notices_a_planted_fault(monkeypatch, owner, name, fault, complaint):
    monkeypatch.setattr(owner, name, fault)
    assert any(complaint in (broken_promise(seed) or "") for seed in range(200))
