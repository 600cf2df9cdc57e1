"""ChartRelease: a Helm release."""

from typing import Annotated, Literal

from pydantic import Field

from sealane.api.model import Duration, Json, LocalRef, Manifest, Model, Name, Record
from sealane.api.targeted import ClusterTarget, TargetedSpec, TargetedStatus


class SecretKeyRef(Model):
    name: Name
    """The Secret's name."""
    key: Name
    """The key in the Secret."""


class RepositoryOpts(Model):
    repo: str = ""
    """The URL of a chart repository, or of an OCI registry."""
    username: str = ""
    """The user to log in as."""
    password: str = ""
    """The password, in plain text. Prefer `secretRef`."""
    ca_file: str = ""
    """The path of a CA bundle on the operator's disk. Needs `--trust-authors`."""
    cert_file: str = ""
    """The path of a client certificate on the operator's disk. Needs `--trust-authors`."""
    key_file: str = ""
    """The path of the client certificate's key. Needs `--trust-authors`."""
    secret_ref: LocalRef | None = None
    """A Secret with any of `username`, `password`, `ca.crt`, `tls.crt` and `tls.key`."""
    plain_http: bool = False
    """Talk to an OCI registry without TLS."""


class ValuesFrom(Model):
    kind: Literal["ConfigMap", "Secret"]
    """The kind of object to read."""
    name: Name
    """The object's name, in this object's namespace."""
    values_key: str = "values.yaml"
    """The key that holds the values."""
    target_path: str = ""
    """Set the key's text as a string at this path, such as `a.b[0].c`. Without it, it is YAML."""
    optional: bool = False
    """Ignore this entry if the object or the key is missing."""


class Release(Model):
    name: Annotated[str, Field(max_length=53)] = ""
    """The release's name. By default, this object's. It cannot change."""
    namespace: str = ""
    """The release's namespace. By default the provider's, else this object's. It cannot change."""
    storage_namespace: str = ""
    """The namespace of Helm's records. By default, the release's. It cannot change."""
    chart: str = ""
    """A chart's name in the repository, an `oci://` or archive URL, or a path in `sourceRef`."""
    version: str = ""
    """The chart's version, or a range. By default, the newest."""
    digest: Annotated[str, Field(pattern=r"^(sha256:[0-9a-f]{64})?$")] = ""
    """Use only the chart with this content, as `status.chartDigest` shows it."""
    devel: bool = False
    """Without a `version`, let a pre-release count as the newest."""
    repository_opts: RepositoryOpts = RepositoryOpts()
    """Where the chart is, and the credentials for it."""
    interval: Duration = "10m"
    """How often a range of versions is looked up again."""
    verify: bool = False
    """Check the chart's signature first."""
    keyring: str = ""
    """The path of the public keys for `verify`, on the operator's disk. Needs `--trust-authors`."""
    keyring_from: SecretKeyRef | None = None
    """The public keys for `verify`, from a Secret."""
    dependency_update: bool = False
    """Fetch the dependencies that a chart in `sourceRef` lacks, or holds in a wrong version."""

    value_yaml_files: list[str] = []
    """Files of values in `sourceRef`. Later ones win."""
    values_from: list[ValuesFrom] = []
    """Values from ConfigMaps and Secrets. They override the files, and later ones win."""
    values: Json = {}
    """Inline values, which override all others. Maps merge, and lists replace."""
    reset_values: bool = False
    """Start from the chart's default values. This is the default unless `reuseValues` is set."""
    reuse_values: bool = False
    """Start from the last release's values."""

    atomic: bool = False
    """Roll a failed upgrade back, and uninstall a failed first install."""
    cleanup_on_fail: bool = False
    """Delete the objects that a failed upgrade created."""
    crds: Literal["Upgrade", "Create", "Skip"] = "Upgrade"
    """For the chart's `crds/`: create and upgrade them, only create them, or do neither."""
    create_namespace: bool = False
    """Create the namespace if it is missing. It is never deleted."""
    description: str = ""
    """A note for the release's history."""
    disable_crd_hooks: bool = Field(False, alias="disableCRDHooks")
    """Has no effect: Helm no longer has such hooks."""
    disable_openapi_validation: bool = False
    """Let the server drop unknown fields, in place of refusing the object."""
    disable_webhooks: bool = False
    """Run none of the chart's hooks."""
    force_update: bool = False
    """Replace objects instead of patching them."""
    lint: bool = False
    """Run `helm lint` first, and stop if it fails."""
    max_history: Annotated[int, Field(ge=0)] = 10
    """How many revisions Helm keeps. 0 keeps them all."""
    postrender: str = ""
    """A command that filters the rendered manifests. Needs `--trust-authors`."""
    recreate_pods: bool = False
    """Restart the release's workloads after each upgrade."""
    render_subchart_notes: bool = False
    """Include the subcharts' notes in the release's."""
    replace: bool = False
    """Has no effect: the name of a failed or uninstalled release is always used again."""
    skip_await: bool = False
    """Be Ready once everything is applied, without checking health."""
    skip_crds: bool = False
    """The same as `crds: Skip`."""
    test: bool = False
    """Run the chart's tests after each install and upgrade, which fails if one of them does."""
    timeout: Annotated[int, Field(ge=0)] = 0
    """Seconds for each wait: for a hook, for the objects or for deletions. By default, 300."""
    wait_for_jobs: bool = False
    """Also wait for Jobs to complete."""
    manifest: Json | None = None
    """Has no effect: it is an output, which `helm get manifest` shows."""
    resource_names: dict[str, list[str]] | None = None
    """Has no effect: it is an output, which status shows."""

    @property
    def wait_seconds(self) -> int:
        return self.timeout or 300

    @property
    def reuses_values(self) -> bool:
        return self.reuse_values and not self.reset_values

    @property
    def crd_policy(self) -> str:
        return "Skip" if self.skip_crds else self.crds


class ChartReleaseSpec(Release, TargetedSpec):
    chart: Annotated[str, Field(min_length=1)]


class ReleaseTarget(ClusterTarget):
    release: str = ""
    """The release's name."""
    namespace: str = ""
    """The release's namespace."""
    driver: str = "secret"
    """The kind of object that holds Helm's records."""
    storage_namespace: str = ""
    """The namespace of those records, if it is not the release's."""


class ReleaseStatus(Record):
    name: str = ""
    """The release's name."""
    namespace: str = ""
    """The release's namespace."""
    revision: int = 0
    """Helm's revision number, which each install, upgrade and rollback increases."""
    status: str = ""
    """Helm's status for the release, such as `deployed`."""
    chart: str = ""
    """The chart's name."""
    version: str = ""
    """The chart's version."""
    app_version: str = ""
    """The version of what the chart deploys."""


class ChartReleaseStatus(ReleaseStatus, TargetedStatus):
    resource_names: dict[str, list[str]] = {}
    """The release's objects, by kind and API version."""
    chart_digest: str = ""
    """The digest of the chart that was last tried."""
    target: ReleaseTarget | None = None
    """The release that was last written to. Only this one is ever uninstalled."""


class ChartRelease(Manifest):
    """A Helm release that is kept in step with its chart and values."""

    spec: ChartReleaseSpec
    """The chart, its values and the target cluster."""
    status: ChartReleaseStatus | None = None
    """The installed release and its health."""
