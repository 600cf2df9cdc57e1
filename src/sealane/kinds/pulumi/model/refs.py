"""The types of reference from a Stack to a value."""

from pydantic import Field

from sealane.api.model import Model


class EnvSelector(Model):
    name: str
    """The variable's name."""


class FileSelector(Model):
    path: str
    """The file's path. Its content is used untrimmed."""


class LiteralValue(Model):
    value: str
    """The value itself."""


class SecretSelector(Model):
    name: str
    """The Secret's name."""
    key: str
    """The key in it."""
    namespace: str = ""
    """The Secret's namespace, if it is another. Refused unless namespace isolation is turned off.
    """


class ValueRef(Model):
    type: str
    """Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."""
    secret: SecretSelector | None = None
    """A key of a Secret."""
    literal: LiteralValue | None = None
    """A value written here."""
    env: EnvSelector | None = None
    """A variable in the operator's environment."""
    filesystem: FileSelector | None = None
    """A file on the operator's disk."""


class ConfigMapValue(Model):
    name: str
    """The ConfigMap's name."""
    key: str
    """The key in it."""
    json_: bool = Field(False, alias="json")
    """Parse the text as JSON, to get a structured value."""


class SshAuth(Model):
    ssh_private_key: ValueRef
    """The private key."""
    password: ValueRef | None = None
    """The key's passphrase."""
    known_hosts: ValueRef | None = None
    """Lines of a `known_hosts` file. Without them, the host's key is pinned on first use."""


class BasicAuth(Model):
    user_name: ValueRef
    """The user's name."""
    password: ValueRef
    """The password."""


class GitHubApp(Model):
    app_id: ValueRef = Field(alias="appID")
    """The app's id."""
    installation_id: ValueRef = Field(alias="installationID")
    """The id of its installation."""
    private_key: ValueRef
    """The app's private key, in PEM."""


class GitAuth(Model):
    ssh_auth: SshAuth | None = None
    """Log in with an SSH key. Tried first."""
    access_token: ValueRef | None = None
    """Log in with a token. Tried second."""
    basic_auth: BasicAuth | None = None
    """Log in with a name and password. Tried third."""
    github_app: GitHubApp | None = None
    """Log in as a GitHub App. Tried last."""
