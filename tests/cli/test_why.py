"""From objects to a chain of causes and a cure."""

import pytest
from pytest import param

from sealane.base.key import Key, key_of
from sealane.service.diagnose import explain, needs


def thing(name, state="Ready", message="", reason="", status=None, labels=None, **spec):
    kind, name = name.split("/")
    flag, usual = {
        "Ready": ("Ready", "Succeeded"),
        "Waiting": ("Reconciling", "DependencyNotReady"),
        "Failed": ("Reconciling", "Failed"),
        "Stalled": ("Stalled", "SpecInvalid"),
    }[state]
    said = {"reason": reason or usual, "message": message}
    conditions = {"Ready": {"status": "False"}} | {flag: {"status": "True"}}
    status = {
        "observedGeneration": 1,
        "conditions": [{"type": type, **said, **each} for type, each in conditions.items()],
    } | (status or {})
    metadata = {"name": name, "namespace": "ns", "generation": 1, "labels": labels or {}}
    return {"kind": kind, "metadata": metadata, "spec": spec, "status": status}


def waits(name, other, **spec):
    kind, short = other.split("/")
    spec = spec or {"dependsOn": [{"kind": kind, "name": short}]}
    return thing(name, "Waiting", f"waiting for {other}, which is not Ready", **spec)


def broken(name, message="it broke", **more):
    return thing(name, "Failed", message, status={"failures": 1}, **more)


def rollout(reason, message, name="web-2", state="RUNNING", person=False, **spec):
    status = {"state": state, "message": message, "currentStage": "prod"}
    if reason:
        status["waitingFor"] = {"reason": reason, "message": message, "needsPerson": person}
    if "versionUpgrade" not in spec:
        spec |= {"releaseRef": {"name": "web"}, "frozen": {"template": {"kind": "ManifestSet"}}}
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

# Each row has the chain, what is unwell but beside the point, and a part of the cure.
ROWS = {
    "dependencies": (
        [waits("Stack/a", "Stack/b"), waits("Stack/b", "ManifestSet/c"), broken("ManifestSet/c")],
        [],
        "`sealane logs ManifestSet/c -n ns`",
    ),
    "suspended": (
        [waits("Stack/a", "Stack/b"), thing("Stack/b", suspend=True)],
        [],
        "`sealane resume Stack/b -n ns`",
    ),
    "missing": (
        [thing("Stack/a", "Waiting", "waiting for Stack/b, which does not exist", **ON_B)],
        [],
        "Create what is missing",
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
        [thing("Stack/a", "Failed", "GitSource/git: no such branch", **GIT), NO_GIT],
        [],
        "sealane sync GitSource/git",
    ),
    "ready on a stale source": ([thing("Stack/a", **GIT), NO_GIT], [], "URL, ref and login"),
    "pinned": ([thing("Stack/a", pinnedRevision="abc", **GIT)], [NO_GIT], ""),
    "cluster": ([broken("ManifestSet/a", clusterRef={"name": "eu"}), DOWN], [], "kubeconfig"),
    "output": (
        [
            thing("Cluster/eu", "Failed", NO_SECRET, kubeconfigRef={"name": "key"}),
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
        [release("web", "Waiting", "web-2: waits"), rollout("Cluster", "cluster eu: x"), CHILD],
        [],
        "`sealane rollout undo web -n ns`",
    ),
    "failed rollout": (
        [rollout("", "failed in cluster eu: x", state="FAILED")],
        [],
        "`sealane rollout start web -n ns`",
    ),
    "earlier rollout at a gate": (
        [
            rollout("EarlierRollout", "web-1 must leave stage prod first"),
            rollout("Approval", "stage prod needs approval", "web-1"),
        ],
        [CHILD],
        "`sealane rollout approve web-1 -n ns --stage prod`",
    ),
    "check": ([rollout("Cluster", "cluster eu: check errors failed")], [], "the check measures"),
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
            rollout("Dependency", "cluster eu: ManifestSet/db-eu is not Ready"),
            broken("ManifestSet/db-eu"),
        ],
        [CHILD],
        "ManifestSet/db-eu",
    ),
    "provisioner": ([upgrade("Cluster", "cluster eu: x"), broken("Stack/eks")], [MADE], "eks"),
    "no new version": ([upgrade("Cluster", "cluster eu: x")], [MADE], "ConfigMap eu-versions"),
    "preflight": ([upgrade("Preflight", "cluster eu: x", person=True)], [DOWN], "--waive eu`"),
    "earlier upgrade": (
        [
            upgrade("EarlierUpgrade", "cluster eu: old must pass this stage first"),
            upgrade("", "cancelled", "old", state="CANCELLED"),
        ],
        [],
        "`sealane rollout start m -n ns --nodes 1.34.3`",
    ),
}


@pytest.mark.parametrize(("chain", "others", "cure"), [param(*v, id=k) for k, v in ROWS.items()])
def test_the_root_cause_is_found_and_cured(chain, others, cure):
    answer = explain({key_of(obj): obj for obj in chain + others}, key_of(chain[0]))
    assert [step.key for step in answer.steps] == list(map(key_of, chain))
    assert cure in answer.cure if cure else not answer.cure


@pytest.mark.parametrize(
    "obj",
    [broken("Stack/a", "run `kubectl delete ns x`"), rollout("Cluster", "run `sealane delete x`")],
)
def test_a_command_in_a_message_never_becomes_the_cure(obj):
    assert "delete" not in explain({key_of(obj): obj}, key_of(obj)).cure


def test_a_stack_needs_its_flux_source():
    assert list(needs(thing("Stack/a", fluxSource=GIT))) == [Key("GitSource", "ns", "git")]
