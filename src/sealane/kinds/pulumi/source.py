"""Fetches a Stack's source, which is one of four types, and resolves its git credentials."""

from sealane.api.deployable import SourceRef
from sealane.base.errors import TerminalError
from sealane.kinds.pulumi.model import StackSpec, StackStatus
from sealane.kinds.pulumi.model.refs import GitAuth
from sealane.kinds.pulumi.references import ReferenceResolver
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.kube.resources import SECRETS
from sealane.reconciler.context import ReconcileContext
from sealane.runtime.reader import MissingReference, Reader
from sealane.sources import github_app
from sealane.sources.artifact import Artifact
from sealane.sources.git.address import parse_address
from sealane.sources.git.failures import GitAccessDenied
from sealane.sources.git.remote import Credentials, Ref, Remote
from sealane.sources.resolver import SourceResolver
from sealane.sources.snapshot import clean_path

Context = ReconcileContext[StackSpec, StackStatus]
_GitCredentials = Credentials | github_app.AppInstallation

SHORTEST_RESYNC = 60


def resync_seconds(spec: StackSpec) -> int:
    return max(spec.resync_frequency_seconds, SHORTEST_RESYNC)


def project_directory(spec: StackSpec) -> tuple[str, str]:
    """Return the project's directory in the source, and the field that names it."""
    if spec.flux_source:
        return clean_path(spec.flux_source.dir, "spec.fluxSource.dir"), "spec.fluxSource.dir"
    return clean_path(spec.repo_dir, "spec.repoDir"), "spec.repoDir"


async def fetch(
    reader: Reader,
    spec: StackSpec,
    sources: SourceResolver,
    settings: PulumiSettings,
    *,
    bypass_cache: bool,
    require_history: bool = False,
) -> Artifact:
    """With `require_history`, refuse a source that cannot serve this revision again later."""
    if spec.program_ref and require_history:
        raise TerminalError(
            "spec.programRef: a Program keeps no old revisions, so clusters cannot be held on "
            "different ones; commit the program to git, and use spec.sourceRef"
        )
    _check_one_source(spec)
    if spec.program_ref:
        return sources.program(reader, spec.program_ref.name)
    flux = spec.flux_source
    if ref := SourceRef.model_validate(flux.source_ref.dump()) if flux else spec.source_ref:
        return await sources.fetch_ref(
            reader,
            ref,
            spec.pinned_revision,
            require_ready=True,
            require_history=require_history,
            bypass_cache=bypass_cache and require_history,
        )
    if settings.closed and is_local(spec):
        raise TerminalError(
            "spec.projectRepo: is a path on the operator's disk, which is closed to this Stack; "
            f"use an https:// or ssh:// URL{settings.or_process}"
        )
    return await _repository(reader, spec, sources, settings, bypass_cache)


def is_local(spec: StackSpec) -> bool:
    return bool(spec.project_repo) and parse_address(spec.project_repo).scheme == "file"


async def _repository(
    reader: Reader,
    spec: StackSpec,
    sources: SourceResolver,
    settings: PulumiSettings,
    bypass_cache: bool,
) -> Artifact:
    try:
        credentials = await _credentials(spec, ReferenceResolver(reader, settings))
    except MissingReference as error:
        # Stall, as upstream does. A missing Secret is watched, and a missing file is checked again
        # later.
        reader.requeue_after(resync_seconds(spec))
        raise TerminalError(error.message, reason="GitAuthenticationFailed") from None

    async def read(credentials: Credentials) -> Artifact:
        local, scope = not settings.closed, reader.key.namespace
        remote = Remote(
            spec.project_repo,
            credentials,
            allow_local=local,
            scope=scope,
            named_by="spec.projectRepo",
        )
        interval = resync_seconds(spec)
        return await sources.repository(
            reader, remote, _ref(spec), interval, bypass_cache=bypass_cache
        )

    if isinstance(credentials, Credentials):
        return await read(credentials)
    token = await sources.github_apps.token(credentials)
    reader.redactor.add(token)
    try:
        return await read(Credentials(github_app.USERNAME, token))
    except GitAccessDenied:
        sources.github_apps.forget(credentials)
        raise


def _check_one_source(spec: StackSpec) -> None:
    git_only = (spec.project_repo, spec.branch, spec.commit, spec.git_auth, spec.git_auth_secret)
    named = {
        "projectRepo": any(git_only) or (spec.repo_dir and not spec.source_ref),
        "sourceRef": spec.source_ref,
        "fluxSource": spec.flux_source,
        "programRef": spec.program_ref,
    }
    given = [name for name, value in named.items() if value]
    if len(given) != 1:
        has = f"has the fields of {' and '.join(given)}" if given else "has none"
        raise TerminalError(f"spec: give exactly one of {', '.join(named)}; this Stack {has}")
    if given == ["projectRepo"] and not spec.project_repo:
        raise TerminalError("spec.projectRepo: is required beside the other git fields")
    if spec.project_repo and not (spec.branch or spec.commit or spec.pinned_revision):
        raise TerminalError("spec.projectRepo: needs spec.branch or spec.commit")
    if spec.program_ref and spec.pinned_revision:
        raise TerminalError("spec.pinnedRevision: a Program has no old revisions; remove it")


def _ref(spec: StackSpec) -> Ref:
    if commit := spec.pinned_revision.rpartition(":")[2] or spec.commit:
        return Ref(commit=commit)
    branch = spec.branch.removeprefix("refs/remotes/origin/").removeprefix("refs/heads/")
    return Ref(name=branch) if branch.startswith("refs/") else Ref(branch=branch)


async def _credentials(spec: StackSpec, references: ReferenceResolver) -> _GitCredentials:
    if spec.git_auth:
        return await _from_references(spec.git_auth, spec.project_repo, references)
    if not spec.git_auth_secret:
        return Credentials()
    data = await references.reader.read_all(SECRETS, spec.git_auth_secret, "spec.gitAuthSecret")
    trust = {"known_hosts": data.get("known_hosts", ""), "ca": data.get("ca.crt", "")}
    if "sshPrivateKey" in data:
        key, passphrase = data["sshPrivateKey"], data.get("password", "")
        return Credentials(ssh_key=key, ssh_passphrase=passphrase, **trust)
    if "accessToken" in data:
        return Credentials("git", data["accessToken"], **trust)
    if "username" in data and "password" in data:
        return Credentials(data["username"], data["password"], **trust)
    raise MissingReference(
        f"spec.gitAuthSecret: Secret {spec.git_auth_secret} needs the key sshPrivateKey, the key "
        "accessToken, or the keys username and password"
    )


async def _from_references(
    auth: GitAuth, repository: str, refs: ReferenceResolver
) -> _GitCredentials:
    if ssh := auth.ssh_auth:
        at = "spec.gitAuth.sshAuth"
        password, hosts = ssh.password, ssh.known_hosts
        return Credentials(
            ssh_key=await refs.secret(ssh.ssh_private_key, f"{at}.sshPrivateKey"),
            ssh_passphrase=await refs.secret(password, f"{at}.password") if password else "",
            known_hosts=await refs.value(hosts, f"{at}.knownHosts") if hosts else "",
        )
    if auth.access_token:
        return Credentials("git", await refs.secret(auth.access_token, "spec.gitAuth.accessToken"))
    if basic := auth.basic_auth:
        return Credentials(
            await refs.value(basic.user_name, "spec.gitAuth.basicAuth.userName"),
            await refs.secret(basic.password, "spec.gitAuth.basicAuth.password"),
        )
    if app := auth.github_app:
        at = github_app.FIELD
        return github_app.AppInstallation(
            github_app.api_of(repository),
            (await refs.value(app.app_id, f"{at}.appID")).strip(),
            (await refs.value(app.installation_id, f"{at}.installationID")).strip(),
            await refs.secret(app.private_key, f"{at}.privateKey"),
        )
    raise TerminalError("spec.gitAuth: give sshAuth, accessToken, basicAuth or githubApp")
