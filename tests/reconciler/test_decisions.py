import pytest
from pytest import param

from sealane.base.key import Key
from sealane.reconciler.fingerprint import Fingerprints
from sealane.reconciler.ordering.graph import DependencyGraph
from sealane.reconciler.reconcile import NextStep, RunDecisionInputs, decide
from sealane.reconciler.runs.worker_pool import WorkerPool

A, B, C, D = (Key("Stack", "default", name) for name in "abcd")


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        param(RunDecisionInputs(up_to_date=False), NextStep.RUN, id="a change runs at once"),
        param(RunDecisionInputs(up_to_date=True, age=1e9), NextStep.VERIFY, id="rests in step"),
        param(
            RunDecisionInputs(up_to_date=True, requested=True), NextStep.RUN, id="a request runs"
        ),
        param(
            RunDecisionInputs(up_to_date=True, age=59, resync=60),
            NextStep.VERIFY,
            id="resync not yet",
        ),
        param(
            RunDecisionInputs(up_to_date=True, age=60, resync=60), NextStep.RUN, id="resync is due"
        ),
        param(
            RunDecisionInputs(up_to_date=True, age=-3600, resync=60),
            NextStep.RUN,
            id="clock was set back",
        ),
        param(RunDecisionInputs(up_to_date=False, retry_in=1), NextStep.BACK_OFF, id="backs off"),
        param(RunDecisionInputs(up_to_date=False, retry_in=0), NextStep.RUN, id="retries"),
        param(
            RunDecisionInputs(False, requested=True, retry_in=9),
            NextStep.RUN,
            id="request ends back-off",
        ),
    ],
)
def test_picks_the_next_step(observed, expected):
    assert decide(observed) is expected


def test_stored_fingerprints_keep_their_meaning():
    fingerprints = Fingerprints(b"k" * 32)
    assert fingerprints.of("a", {"x": 1, "y": ["é"]}) == "v1:4160c4c3572c053dc915e8cc43067e64"
    assert fingerprints.of("a", {"y": 2, "x": 1}) == fingerprints.of("a", {"x": 1, "y": 2})
    assert fingerprints.of("a", 1) != fingerprints.of("b", 1)
    assert fingerprints.of("a", 1) != Fingerprints(b"j" * 32).of("a", 1)


def test_slots_go_to_the_longest_waiting_whose_target_is_free():
    woken = []
    slots = WorkerPool(2, woken.append)
    assert [slots.acquire(*each) for each in ((A, "x"), (B, "x"), (C, "y"), (D, "z"))] == [
        1,
        0,
        1,
        0,
    ]
    slots.release(A)
    assert woken == [B]
    assert not slots.acquire(D, "z")
    assert not slots.acquire(A, "x")
    slots.release(B)
    assert woken == [B, D]
    assert slots.acquire(D, "z")


def test_the_graph_finds_cycles_and_dependents():
    graph = DependencyGraph()
    graph.set(A, [B, B])
    graph.set(B, [C])
    graph.set(D, [A])
    assert graph.shortest_path(A, A) == []
    graph.set(C, [A])
    assert graph.shortest_path(A, A) == [A, B, C, A]
    assert graph.shortest_path(D, D) == []
    assert graph.dependents(A) == [C, D]
    graph.set(A, [])
    assert graph.dependents(B) == []
