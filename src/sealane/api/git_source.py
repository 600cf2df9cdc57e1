"""GitSource: a git repository, so that Flux is optional."""

from typing import Annotated

from pydantic import Field

from sealane.api.model import Duration, LocalRef, Manifest, Model, Record, Status, Time


class GitRef(Model):
    branch: str = ""
    """Follow this branch."""
    tag: str = ""
    """Follow this tag. Wins over `branch`."""
    semver: str = ""
    """Follow the highest tag in this range, such as `>=1.2 <2`. Wins over `tag`."""
    name: str = ""
    """Follow this full ref, such as `refs/pull/7/head`. Wins over `semver`."""
    commit: str = ""
    """Stay on this commit. Wins over all the others."""


class GitSourceSpec(Model):
    url: Annotated[str, Field(min_length=1, max_length=2048)]
    """Where the repository is: `https://...`, `ssh://...` or `user@host:path`."""
    ref: GitRef = GitRef()
    """What to follow. Without it, the repository's default branch."""
    interval: Duration = "1m"
    """How often to list the remote's refs. At least a second."""
    timeout: Duration = "5m"
    """How long one fetch may take."""
    secret_ref: LocalRef | None = None
    """A Secret with the credentials, under the keys that Flux uses."""
    recurse_submodules: bool = False
    """Include the submodules' files."""
    suspend: bool = False
    """Stop polling. The current revision stays published."""


class GitArtifact(Record):
    revision: str
    """The published commit, as `main@sha1:<hash>`."""
    url: str
    """The repository that it was read from."""
    last_update_time: Time
    """When it was first seen."""
    message: str = ""
    """The commit's subject, cut to 200 printable characters."""


class GitSourceStatus(Status):
    artifact: GitArtifact | None = None
    """The published revision. A failed poll keeps it, and an invalid spec removes it."""


class GitSource(Manifest):
    """A git repository that deployables take their files from."""

    spec: GitSourceSpec
    """Which repository, and what to follow in it."""
    status: GitSourceStatus | None = None
    """The result of the last poll."""
