"""How far `diff --path` trusts the objects that it plans, on the caller's machine.

Nothing is learned from the hub, where an author could forge it. The caller says what the operator
allows, with the operator's own flags. Only a `sealane up` on this machine is trusted without them.
"""

import contextlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from yarl import URL

from sealane.api.kinds import PROGRAM
from sealane.api.model import Json
from sealane.base.errors import SealaneError
from sealane.base.grants import Grants
from sealane.base.key import Key, key_of
from sealane.base.text import some
from sealane.kube.config import Connection, load_connection
from sealane.operator.settings import Settings
from sealane.registry import ADAPTERS, source_of
from sealane.runtime.secret_cache import Data
from sealane.service.diff.select import followed_source
from sealane.service.errors import InvalidInput, ServiceError
from sealane.service.plans import is_child

# Names that hold a login or a place in a cloud. Any other could load code or redirect a request, as
# NODE_OPTIONS and HTTPS_PROXY do. So could GOOGLE_CREDENTIALS, which may name a file and a URL.
_PLAIN_VARIABLE = re.compile(
    r"([A-Z0-9]+_)*(TOKEN|SECRET|PASSWORD|PASSPHRASE|KEY|ID|USER|USERNAME|REGION|ZONE|LOCATION)"
    r"|GOOGLE_PROJECT"
)


def is_local_hub(connection: Connection, data_dir: Path) -> bool:
    """Whether the hub is that directory's. KUBECONFIG may list its file and select another."""
    with contextlib.suppress(SealaneError):
        own = load_connection(data_dir / "kubeconfig").server
        return connection.server == own and URL(own).host == "127.0.0.1"
    return False


def restricted(settings: Settings, aws_roles: Sequence[str], gcp: Sequence[str]) -> Settings:
    """Return the settings of an operator that has only these grants."""
    return replace(
        settings,
        trust_authors=False,
        aws_roles=_grants("--allow-aws-role", aws_roles),
        gcp_accounts=_grants("--allow-gcp-account", gcp),
    )


def why_not_planned(obj: Json, local: Collection[Key]) -> str:
    """Explain why an object cannot be planned without `--trust-authors`, if it cannot.

    A kind with no cluster runs its tool with the caller's cloud credentials. The operator may
    confine that to a Job or a role, and this process cannot. `local` is what the files define.
    """
    if ADAPTERS[obj["kind"]].needs_cluster:
        return ""
    source = source_of(obj)
    if is_child(obj):
        what, fix = "its spec", "push the change for the operator to plan"
    elif key_of(obj) not in local:
        what, fix = "its spec", "give its manifest with -f in place of its name"
    elif source and source.kind == PROGRAM.kind and source not in local:
        what, fix = str(source), "give that manifest too"
    elif source and source.kind != PROGRAM.kind and not followed_source(obj):
        what, fix = str(source), "remove the pinned revision"
    else:
        return ""
    return (
        f"{what} comes from the hub, and would run on this machine with your credentials; {fix}, "
        "or add --trust-authors if you trust everyone who can edit it"
    )


def check_variables(obj: Json, read: Mapping[Key, Data], local: Collection[Key]) -> None:
    """Refuse variables whose names the hub chose, unless they cannot change what runs here."""
    for kind, name, prefix in ADAPTERS[obj["kind"]].variable_sources(obj["spec"]):
        if (key := Key(kind, key_of(obj).namespace, name)) in local:
            continue
        names = sorted(prefix + each for each in read.get(key, ()))
        if refused := [each for each in names if not _PLAIN_VARIABLE.fullmatch(each)]:
            raise ServiceError(
                f"{key} comes from the hub, and sets {some(refused)}, which could change what runs "
                "on this machine; give its manifest too, name each variable in the spec, or add "
                "--trust-authors if you trust everyone who can edit it"
            )


def _grants(flag: str, rules: Sequence[str]) -> Grants:
    try:
        return Grants.parse(rules)
    except ValueError as error:
        raise InvalidInput(f"{flag}: {error}") from None
