"""From objects to a chain of causes and a hint, by typed fields alone."""

import pytest
from pytest import param

from sealane.base.key import Key, key_of
from sealane.service.display import summarize
from sealane.service.queries.diagnose import explain, inputs_of
from sealane.service.rollouts.select import resolve


def ref(name):
    kind, name = name.split("/")
    return {"kind": kind, "namespace": "ns", "name": name}


def thing(name, state="Ready", message="", reason="", status=None, labels=None, by=None, **spec):
    kind, name = name.split("/")
    flag, usual = {
        "Ready": ("Ready", "Succeeded"),
        "Waiting": ("Reconciling", "DependencyNotReady"),
        "Failed": ("Reconciling", "Failed"),
        "Stalled": ("Stalled", "SpecInvalid"),
    }[state]
    text = {"reason": reason or usual, "message": message}
    conditions = {"Ready": {"status": "False"}} | {flag: {"status": "True"}}
    status = {
        "observedGeneration": 1,
        "conditions": [{"type": type, **text, **each} for type, each in conditions.items()],
    } | (status or {})
    status |= {"blockedBy": ref(by)} if by else {}
    status |= {"phase": state} if kind in ("Stack", "ManifestSet") else {}
    metadata = {"name": name, "namespace": "ns", "generation": 1, "labels": labels or {}}
    metadata["creationTimestamp"] = "2026-01-01T00:00:00Z"
    return {"kind": kind, "metadata": metadata, "spec": spec, "status": status}


def waits(name, other, **spec):
    kind, short = other.split("/")
    spec = spec or {"dependsOn": [{"kind": kind, "name": short}]}
    return thing(name, "Waiting", f"waiting for {other}, which is not Ready", by=other, **spec)


def broken(name, message="it broke", **more):
    return thing(name, "Failed", message, status={"failures": 1}, **more)


def rollout(reason, message, name="web-2", state="RUNNING", wait=None, status=None, **spec):
    status = {"state": state, "message": message, "currentStage": "prod"} | (status or {})
    if reason:
        status["waitingFor"] = {"reason": reason, "message": message} | (wait or {})
    if "versionUpgrade" not in spec:
        frozen = {"template": {"kind": "ManifestSet"}, "requires": {"db": 1}}
        spec |= {"releaseRef": {"name": "web"}, "frozen": frozen}
    spec.setdefault("number", 2)
    return thing(f"Rollout/{name}", "Waiting", message, status=status, **spec)


def upgrade(reason, message, name="up", **more):
    asked = {"type": "TYPE_NODE_POOL", "desiredVersion": "1.34.3"}
    return rollout(reason, message, name, versionUpgrade=asked, sequenceRef={"name": "m"}, **more)


def release(name, *state, **spec):
    return thing(
        f"FleetRelease/{name}", *state, template={"kind": "ManifestSet", "spec": {}}, **spec
    )


GIT = {"sourceRef": {"kind": "GitSource", "name": "git"}}
NO_GIT = thing("GitSource/git", "Failed", "no such branch")
DOWN = thing("Cluster/eu", "Failed", "cannot reach it")
CHILD = broken("ManifestSet/web-eu", labels={"sealane.dev/release": "web"})
MADE = thing("Cluster/eu", provisionedBy={"kind": "Stack", "name": "eks"})
NO_SECRET = "spec.kubeconfigRef: there is no Secret key in namespace ns; create it"
ON_B = {"dependsOn": [{"name": "b"}]}
EU = {"cluster": "eu"}
FAILED_ON_EU = {
    "failedCluster": "eu",
    "stages": [{"name": "prod", "state": "FAILED", "failures": [EU | {"message": "x"}]}],
}

# Each row has the chain, unhealthy objects that are not causes, and a part of the hint.
ROWS = {
    "dependencies": (
        [waits("Stack/a", "Stack/b"), waits("Stack/b", "ManifestSet/c"), broken("ManifestSet/c")],
        [],
        "`sealane logs ManifestSet/c -n ns`",
    ),
    "an owner's health does not end a conflict": (
        [broken("ManifestSet/a", reason="OwnershipConflict", by="ManifestSet/b")],
        [thing("ManifestSet/b", suspend=True)],
        "`sealane logs ManifestSet/a -n ns`",
    ),
    "a wait after a failed run": (
        [
            thing(
                "Stack/a",
                "Waiting",
                status={"failures": 1},
                by="Stack/b",
                dependsOn=[{"name": "b"}],
            ),
            thing("Stack/b", suspend=True),
        ],
        [],
        "`sealane resume Stack/b -n ns`",
    ),
    "suspended": (
        [waits("Stack/a", "Stack/b"), thing("Stack/b", suspend=True)],
        [],
        "`sealane resume Stack/b -n ns`",
    ),
    "missing": (
        [
            thing(
                "Stack/a",
                "Waiting",
                "waiting for Stack/b, which does not exist",
                by="Stack/b",
                **ON_B,
            )
        ],
        [],
        "Create the object",
    ),
    "cycle": (
        [thing("Stack/a", "Stalled", "Stack/a -> Stack/b -> Stack/a", "DependencyCycle", **ON_B)],
        [broken("Stack/b")],
        "Remove one",
    ),
    "own bad spec": (
        [thing("Stack/a", "Stalled", "spec.x is bad", **ON_B)],
        [broken("Stack/b")],
        "kubectl edit stacks.pulumi.com/a",
    ),
    "own failed run": ([broken("Stack/a", **GIT)], [NO_GIT], "sealane logs Stack/a"),
    "source": (
        [
            thing("Stack/a", "Failed", "GitSource/git: no such branch", by="GitSource/git", **GIT),
            NO_GIT,
        ],
        [],
        "sealane sync GitSource/git",
    ),
    "ready on a stale source": ([thing("Stack/a", **GIT), NO_GIT], [], "URL, ref and credentials"),
    "pinned": ([thing("Stack/a", pinnedRevision="abc", **GIT)], [NO_GIT], ""),
    "cluster": ([broken("ManifestSet/a", clusterRef={"name": "eu"}), DOWN], [], "kubeconfig"),
    "output": (
        [
            thing(
                "Cluster/eu", "Failed", NO_SECRET, by="Secret/key", kubeconfigRef={"name": "key"}
            ),
            broken("Stack/eks", writeOutputs={"secret": "key"}),
        ],
        [],
        "sealane logs Stack/eks",
    ),
    "plan": (
        [thing("Stack/a", "Waiting", status={"plan": {"waiting": True}})],
        [],
        "`sealane approve Stack/a -n ns`",
    ),
    "lock": (
        [thing("Stack/a", "Failed", status={"obstructions": [{"id": "x"}]})],
        [],
        "`sealane unlock Stack/a -n ns`",
    ),
    "no operator": ([thing("Stack/a", status={"observedGeneration": 0})], [], "sealane doctor"),
    "release to child": (
        [
            release("web", "Waiting", by="Rollout/web-2", status={"latestRollout": "web-2"}),
            rollout("Cluster", "cluster eu: x", wait=EU, by="ManifestSet/web-eu"),
            CHILD,
        ],
        [],
        "`sealane rollout undo web -n ns`",
    ),
    "rollout failed by a child": (
        [
            rollout("", "failed", state="FAILED", status=FAILED_ON_EU, by="ManifestSet/web-eu"),
            CHILD,
        ],
        [],
        "`sealane logs ManifestSet/web-eu -n ns`",
    ),
    "failed rollout": (
        [rollout("", "failed in cluster eu: x", state="FAILED")],
        [],
        "`sealane rollout start web -n ns`",
    ),
    "earlier rollout at a gate": (
        [
            rollout("EarlierRollout", "web-1 must leave stage prod first", by="Rollout/web-1"),
            rollout("Approval", "stage prod needs approval", "web-1", number=1),
        ],
        [CHILD],
        "`sealane rollout approve web-1 -n ns --stage prod`",
    ),
    "check": (
        [rollout("Cluster", "cluster eu: check errors has no data", wait=EU | {"check": "errors"})],
        [],
        "the check measures",
    ),
    "soak": ([rollout("Soak", "soaking")], [CHILD], "complete-stage web-2 -n ns --stage prod"),
    "window": ([rollout("Maintenance", "cluster eu: shut")], [CHILD], "--ignore-maintenance"),
    "paused": ([rollout("Paused", "paused", paused=True)], [], "rollout resume web-2"),
    "suspended release": (
        [rollout("Paused", "paused while"), release("web", suspend=True)],
        [],
        "sealane resume FleetRelease/web",
    ),
    "another release's child": (
        [
            rollout(
                "Dependency", "cluster eu: ManifestSet/db-eu is not Ready", by="ManifestSet/db-eu"
            ),
            broken("ManifestSet/db-eu"),
        ],
        [CHILD],
        "ManifestSet/db-eu",
    ),
    "provisioner": (
        [upgrade("Cluster", "cluster eu: x", wait=EU), broken("Stack/eks")],
        [MADE],
        "eks",
    ),
    "no new version": (
        [upgrade("Cluster", "cluster eu: x", wait=EU)],
        [MADE],
        "ConfigMap eu-versions",
    ),
    "preflight": (
        [upgrade("Preflight", "cluster eu: x", wait=EU | {"needsPerson": True})],
        [DOWN],
        "--waive eu`",
    ),
    "earlier upgrade": (
        [
            upgrade(
                "EarlierUpgrade", "cluster eu: old must pass this stage first", by="Rollout/old"
            ),
            upgrade("", "cancelled", "old", state="CANCELLED"),
        ],
        [],
        "`sealane rollout start m -n ns --nodes 1.34.3`",
    ),
}


# Without typed fields, status does not say which cluster, check or other release is meant.
ONLY_TYPED = {
    "check",
    "another release's child",
    "provisioner",
    "no new version",
    "preflight",
    "earlier upgrade",
}
TYPED_FIELDS = {"phase", "blockedBy", "failedCluster", "supersededBy"}
NOISE = "cluster us: check x failed; Stack/b does not exist; web-1 must leave; superseded by web-3"


def with_noise(value):
    """Replace every message, at any depth, with one that would mislead a parser."""
    if isinstance(value, dict):
        return {k: NOISE if k == "message" else with_noise(v) for k, v in value.items()}
    return list(map(with_noise, value)) if isinstance(value, list) else value


def without_typed_fields(obj):
    """Return the object as release 0.1.0 stored it."""
    status = {k: v for k, v in obj["status"].items() if k not in TYPED_FIELDS}
    if wait := status.get("waitingFor"):
        status["waitingFor"] = {k: v for k, v in wait.items() if k not in ("cluster", "check")}
    return obj | {"status": status}


def chain_and_hint(objects):
    answer = explain({key_of(obj): obj for obj in objects}, key_of(objects[0]))
    return [step.key for step in answer.steps], answer.hint


@pytest.mark.parametrize(("chain", "others", "hint"), [param(*v, id=k) for k, v in ROWS.items()])
def test_the_root_cause_and_its_hint_are_found(chain, others, hint):
    keys, found = chain_and_hint(chain + others)
    assert keys == list(map(key_of, chain))
    assert hint in found if hint else not found


@pytest.mark.parametrize("name", ROWS)
def test_messages_change_no_chain_hint_or_state(name):
    objects = ROWS[name][0] + ROWS[name][1]
    noisy = with_noise(objects)
    assert chain_and_hint(noisy) == chain_and_hint(objects)
    assert [summarize(obj).state for obj in noisy] == [summarize(obj).state for obj in objects]


@pytest.mark.parametrize("name", [name for name in ROWS if name not in ONLY_TYPED])
def test_status_from_the_last_release_gives_the_same_answer(name):
    objects = ROWS[name][0] + ROWS[name][1]
    stored = with_noise([without_typed_fields(obj) for obj in objects])
    assert chain_and_hint(stored) == chain_and_hint(objects)


@pytest.mark.parametrize("name", sorted(ONLY_TYPED))
def test_status_from_the_last_release_that_names_no_cause_still_gets_a_hint(name):
    chain = [without_typed_fields(obj) for obj in ROWS[name][0]]
    keys, hint = chain_and_hint(chain)
    assert (keys, "`sealane rollout " in hint) == ([key_of(chain[0])], True)


@pytest.mark.parametrize(
    ("status", "successor"), [({"supersededBy": "web-5"}, "web-5"), ({}, "web-4")]
)
def test_messages_change_no_selection(status, successor):
    status = status | {"stateReason": "Superseded"}
    objects = [
        release("web"),
        rollout("", "superseded", "web-2", "CANCELLED", status=status),
        rollout("", "completed", "web-3", "COMPLETED", number=3, clusters=["eu"]),
        rollout("Soak", "soaking", "web-4", number=4),
        rollout("Soak", "soaking", "web-5", number=5),
    ]
    for obj in objects:
        del obj["status"]["conditions"]
    for scene in (objects, with_noise(objects)):
        selection = resolve(scene, "ns", "web")
        assert key_of(selection.successor(scene[1])).name == successor
        assert [key_of(each).name for each in selection.current()] == ["web-4", "web-5"]


@pytest.mark.parametrize(
    "obj",
    [broken("Stack/a", "run `kubectl delete ns x`"), rollout("Cluster", "run `sealane delete x`")],
)
def test_a_command_in_a_message_never_becomes_the_hint(obj):
    assert "delete" not in explain({key_of(obj): obj}, key_of(obj)).hint


def test_a_stack_needs_its_flux_source():
    assert inputs_of(thing("Stack/a", fluxSource=GIT)) == [Key("GitSource", "ns", "git")]


@pytest.mark.parametrize(("deleted", "hint"), [(False, "Delete the objects"), (True, "resume")])
def test_a_blocked_deletion_leads_to_a_dependent_only_if_that_is_being_deleted(deleted, hint):
    base = thing("Stack/base", "Waiting", reason="DependentsRemain", by="Stack/top")
    top = thing("Stack/top", suspend=True)
    top["metadata"] |= {"deletionTimestamp": "2026-01-01T00:00:00Z"} if deleted else {}
    keys, found = chain_and_hint([base, top])
    assert (len(keys), hint in found) == (1 + deleted, True)
