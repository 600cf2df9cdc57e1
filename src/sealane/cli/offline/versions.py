"""What `validate` can tell of Kubernetes versions, with no cluster to ask."""

from sealane.api.model import Json, Problem
from sealane.api.rollout_sequence import RolloutSequenceSpec
from sealane.base.errors import TerminalError
from sealane.cli.text import note
from sealane.fleet.upgrades.available_versions import fault_of
from sealane.fleet.upgrades.cluster_versions import parse_list, parse_versions
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.versions import parse_version


def check_versions(body: Json) -> list[Problem]:
    """Those in the spec of a sequence, a Cluster or a Rollout."""
    spec, found = body.get("spec") or {}, []
    texts: dict[tuple[str | int, ...], str] = {
        ("availableVersions", n): text for n, text in enumerate(spec.get("availableVersions") or ())
    }
    if initial := spec.get("initialVersion"):
        texts["initialVersion",] = initial
    if upgrade := spec.get("versionUpgrade"):
        texts["versionUpgrade", "desiredVersion"] = upgrade["desiredVersion"]
    for path, text in texts.items():
        try:
            parse_version(text)
        except ValueError as error:
            found.append(Problem(("spec", *path), str(error)))
    return found


def check_offer(sequence: Json, listing: Json | None) -> list[Problem]:
    """`listing` is the ConfigMap of `availableVersionsFrom`, if it is among the files."""
    if found := check_versions(sequence):
        return found
    spec = RolloutSequenceSpec.model_validate(sequence["spec"])
    offer, path = parse_versions(spec.available_versions, ""), ("spec", "availableVersions")
    if ref := spec.available_versions_from:
        path, where = ("spec", "availableVersionsFrom"), f"ConfigMap {ref.name}"
        if listing is None:
            note(
                f"RolloutSequence/{sequence['metadata']['name']}: to check its offer, give {where}"
            )
            return []
        if not isinstance(text := (listing.get("data") or {}).get(ref.key), str):
            return [
                Problem(path, f"{where} has no text under the key {ref.key}; add it, in quotes")
            ]
        try:
            offer += parse_list(text, where)
        except TerminalError as error:
            return [Problem(path, error.message)]
    fault = fault_of(offer, Upgrades(sites={}, upgrades=[], types=[], now=0))
    return [Problem(path, fault[1])] if fault else []
