"""Decides when an object may be deleted and created again. An invalid manifest never qualifies."""

from sealane.api.model import Json
from sealane.api.view import View
from sealane.apply import annotations
from sealane.apply.field_sets import at, edited, entries_of, has, union
from sealane.apply.holdings import Holdings
from sealane.apply.object_write import Update
from sealane.base.errors import TransientError
from sealane.base.text import some
from sealane.clusters.normalize import config_data
from sealane.kube.errors import ApiError
from sealane.reconciler.changes import ABSENT

HOLD_DATA = {"PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"}
_CLAIMS_WHEN_DELETED = ("f:spec", "f:persistentVolumeClaimRetentionPolicy", "f:whenDeleted")


async def check_allowed(error: ApiError, update: Update) -> None:
    """Raise unless `error` is about an immutable field, and the object may be recreated for it.

    It is, if the server's own validation refuses the update and accepts the same manifest as new.
    """
    # A policy's causes have no reason, and a quota answers 403.
    validated = error.causes and all(cause.get("reason") for cause in error.causes)
    if error.code != 422 or not validated or error.is_from_webhook:
        raise error
    if not (refusal := why_not_allowed(update)):
        await check_replacement(update)
        return
    try:
        await update.check_creation(_replacement(update))
    except ApiError:
        raise error from None
    raise TransientError(f"{error}; {refusal}") from None


async def check_replacement(update: Update) -> None:
    """Raise unless the server would create the object again, and no volume goes with it unasked."""
    is_forced = annotations.annotation(update.obj, annotations.FORCE) == "true"
    if not is_forced and (volumes := await Holdings(update.ctx).collected_with(update.live)):
        raise TransientError(
            f"recreating it deletes {some(each.what for each in volumes)}, so it needs the "
            f'annotation {annotations.FORCE}: "true"'
        )
    try:
        await update.check_creation(_replacement(update))
    except ApiError as error:
        raise TransientError(
            f"it was not recreated, because its replacement is refused: {error}"
        ) from None


def why_not_allowed(update: Update) -> str:
    """Return what the user must set to recreate it for an immutable field, or an empty string."""
    obj, desired, annotation = update.obj, update.desired, f'{annotations.FORCE}: "true"'
    if obj["kind"] in HOLD_DATA or at(update.live, _CLAIMS_WHEN_DELETED) == "Delete":
        allowed = annotations.annotation(obj, annotations.FORCE) == "true"
        return (
            "" if allowed else f"recreating it loses data, so it needs the annotation {annotation}"
        )
    if desired.force or annotations.forces_recreation(obj, update.live):
        return ""
    setting = "spec.force" if desired.has_options else f"the annotation {annotation}"
    return f"set {setting} to recreate it"


def _replacement(update: Update) -> Json:
    """Return the manifest, less the address and ports that the live Service holds until it goes."""
    obj, live = update.obj, update.live
    if update.id[:2] != ("", "Service") or not isinstance(obj.get("spec"), dict):
        return obj
    ports = [port.get("nodePort") for port in live["spec"].get("ports") or ()]
    held = [
        ("spec", name)
        for name in ("clusterIP", "clusterIPs", "healthCheckNodePort")
        if obj["spec"].get(name, ABSENT) == live["spec"].get(name) not in ("None", ["None"])
    ]
    taken = [
        ("spec", "ports", index, "nodePort")
        for index, port in enumerate(obj["spec"].get("ports") or ())
        if isinstance(port, dict) and port.get("nodePort", ABSENT) in ports
    ]
    return edited(obj, dict.fromkeys([*held, *taken], ABSENT))


def is_required(update: Update) -> bool:
    """Return whether the object is recreated without trying an update first."""
    obj, live, options = update.wanted, update.live, update.ctx.target.options
    match update.id[:2]:
        case ("", "Service") if _stops_being_headless(update):
            if refusal := why_not_allowed(update):
                raise TransientError(f"spec.clusterIP cannot change from None; {refusal}")
            return True
        case ("batch", "Job"):
            return annotations.replaces_unready(obj) and not View(live).true_condition("Complete")
        case ("", "ConfigMap"):
            return _data_differs(obj, live) and bool(
                live.get("immutable") or not options.config_map_mutable
            )
        case ("", "Secret"):
            fixed = bool(live.get("immutable") or not options.secret_mutable)
            retyped = (obj.get("type") or "Opaque") != live.get("type")
            return retyped or (fixed and _data_differs(obj, live))
    return False


def _stops_being_headless(update: Update) -> bool:
    """The server accepts this update, and keeps the Service headless."""
    address, type = ("f:spec", "f:clusterIP"), at(update.wanted, ("f:spec", "f:type"))
    entries = entries_of(update.live)
    ours = (e for e in entries if (e["manager"], e["operation"]) == (update.manager, "Apply"))
    removed = has(union(ours), address) and at(update.wanted, address) is ABSENT
    return removed and at(update.live, address) == "None" and type != "ExternalName"


def _data_differs(obj: Json, live: Json) -> bool:
    # Controllers fill in some Secrets, so a manifest with no data never counts as different.
    return any(config_data(obj)) and config_data(obj) != config_data(live)
