"""Makes tokens for EKS and GKE, from the cloud identities that a namespace is granted."""

import asyncio
import base64
import json
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

from sealane.api.cluster import ClusterAuth, EksAuth
from sealane.api.model import Json
from sealane.base.aws import AwsSessions
from sealane.base.errors import TerminalError
from sealane.base.grants import Grants
from sealane.base.http import blocking_request
from sealane.base.redaction import shorten
from sealane.kube.auth import Auth, AuthFailed, RenewingAuth

SELF = "self"
"""In a grant, the operator's own identity."""
_CLUSTER_HEADER = "x-k8s-aws-id"
# EKS takes a token for 15 minutes from its signing, whatever the URL says.
_EKS_LIFETIME = 14 * 60
_SCOPES = [
    "https://www.googleapis.com/auth/cloud-platform",
    "https://www.googleapis.com/auth/userinfo.email",
]
_TIMEOUT = 10
# A pool of its own, because a slow cloud would delay DNS lookups in the default one.
_THREADS = ThreadPoolExecutor(8, "cloud-login")
_FORMS = {
    "eks.clusterName": (r"[0-9A-Za-z][\w-]*", "prod"),
    "eks.region": (r"[a-z0-9-]+", "eu-west-1"),
    "eks.roleArn": (
        r"(arn:[\w-]+:iam::\d+:role/[\w+=,.@/-]+)?",
        "arn:aws:iam::123456789012:role/x",
    ),
    "gke.serviceAccount": (r"([\w.-]+@[\w.-]+)?", "deploy@project.iam.gserviceaccount.com"),
}


class CloudLogins:
    def __init__(self, env: Mapping[str, str], aws_roles: Grants, gcp_accounts: Grants) -> None:
        self._env, self._aws_roles, self._gcp_accounts = env, aws_roles, gcp_accounts
        self.aws = AwsSessions(env)

    def check(self, auth: ClusterAuth, namespace: str) -> None:
        """Check the fields and the grant. Call this on every use, since tokens are shared."""
        if auth.eks and auth.gke:
            raise TerminalError("the Cluster's spec.auth has both eks and gke; remove one")
        for cloud, fields in auth.dump().items():
            for name, value in fields.items():
                form, example = _FORMS[f"{cloud}.{name}"]
                if not re.fullmatch(form, value, re.ASCII):
                    raise TerminalError(
                        f"the Cluster's spec.auth.{cloud}.{name} must be of the form {example}"
                    )
        if auth.eks:
            _require(self._aws_roles, namespace, auth.eks.role_arn, "eks", "--allow-aws-role")
        if auth.gke:
            account = auth.gke.service_account
            _require(self._gcp_accounts, namespace, account, "gke", "--allow-gcp-account")

    def login(self, auth: ClusterAuth) -> Auth | None:
        if auth.eks:
            return EksLogin(self.aws, auth.eks)
        return GkeLogin(self._env, auth.gke.service_account) if auth.gke else None


def _require(grants: Grants, namespace: str, identity: str, cloud: str, flag: str) -> None:
    if not grants.allows(namespace, identity or SELF):
        who = identity or "the operator's own identity"
        raise TerminalError(
            f"the Cluster's spec.auth.{cloud}: namespace {namespace} may not use {who}; "
            f"start the operator with {flag} {namespace}={identity or SELF}",
            reason="IdentityNotAllowed",
        )


class EksLogin(RenewingAuth):
    """The token is a signed request to STS, which the cluster sends to learn who signed it."""

    def __init__(self, aws: AwsSessions, auth: EksAuth) -> None:
        super().__init__()
        self._aws, self._auth = aws, auth

    async def fetch(self) -> tuple[str, float]:
        url = await asyncio.wrap_future(_THREADS.submit(self._sign))
        encoded = base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")
        return f"k8s-aws-v1.{encoded}", _EKS_LIFETIME

    def _sign(self) -> str:
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
        from botocore.parsers import ResponseParserError

        auth = self._auth
        try:
            sts = self._aws.client("sts", auth.region, auth.role_arn)
            for event, hook in (("provide-client-params", _take_name), ("before-sign", _add_name)):
                sts.meta.events.register(f"{event}.sts.GetCallerIdentity", hook, unique_id=event)
            params = {_CLUSTER_HEADER: auth.cluster_name}
            return str(sts.generate_presigned_url("get_caller_identity", params, 60, "GET"))
        except ResponseParserError:
            raise AuthFailed("spec.auth.eks: the answer of STS cannot be read") from None
        except (BotoCoreError, ClientError) as error:
            if isinstance(error, NoCredentialsError):
                self._aws.forget_missing_credentials()
            raise AuthFailed(f"spec.auth.eks: no token from AWS: {error}") from None


def _take_name(params: Json, context: Json, **_: object) -> None:
    context[_CLUSTER_HEADER] = params.pop(_CLUSTER_HEADER, "")  # Other callers set none.


def _add_name(request: Any, **_: object) -> None:
    if name := request.context.get(_CLUSTER_HEADER):
        request.headers[_CLUSTER_HEADER] = name


class GkeLogin(RenewingAuth):
    """An access token of the operator's own identity, or of an account that it impersonates."""

    def __init__(self, env: Mapping[str, str], account: str) -> None:
        super().__init__()
        self._env, self._account = env, account

    async def fetch(self) -> tuple[str, float]:
        return await asyncio.wrap_future(_THREADS.submit(self._token_and_lifetime))

    def _token_and_lifetime(self) -> tuple[str, float]:
        from google.auth.exceptions import GoogleAuthError

        try:
            file = self._env.get("GOOGLE_APPLICATION_CREDENTIALS")
            own = self._from_file(file) if file else self._from_metadata()
            return self._impersonate(own[0]) if self._account else own
        except GoogleAuthError as error:
            why = shorten(str(error.args[0] if error.args else error), 500)
        except (ValueError, KeyError, TypeError):
            why = "the response holds no token"
        raise AuthFailed(f"spec.auth.gke: no token from Google Cloud: {why}")

    def _from_file(self, file: str) -> tuple[str, float]:
        import google.auth

        # The library warns against files from strangers. This one is the administrator's.
        load: Any = google.auth.load_credentials_from_file
        credentials, _ = load(file, scopes=_SCOPES, request=self._send)
        credentials.refresh(self._send)
        return credentials.token, _seconds_until(credentials.expiry.replace(tzinfo=UTC))

    def _from_metadata(self) -> tuple[str, float]:
        host = self._env.get("GCE_METADATA_HOST") or "metadata.google.internal"
        url = f"http://{host}/computeMetadata/v1/instance/service-accounts/default/token"
        answer = _json(self._send(url, headers={"Metadata-Flavor": "Google"}), host)
        return answer["access_token"], float(answer["expires_in"])

    def _impersonate(self, token: str) -> tuple[str, float]:
        root = self._env.get("CLOUDSDK_API_ENDPOINT_OVERRIDES_IAMCREDENTIALS")
        root = (root or "https://iamcredentials.googleapis.com").rstrip("/")
        url = f"{root}/v1/projects/-/serviceAccounts/{self._account}:generateAccessToken"
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        response = self._send(url, "POST", json.dumps({"scope": _SCOPES}), headers)
        answer = _json(response, f"asked for {self._account}, IAM")
        return answer["accessToken"], _seconds_until(datetime.fromisoformat(answer["expireTime"]))

    def _send(
        self, url: str, method: str = "GET", body: Any = None, headers: Any = None, **_: object
    ) -> Any:
        """A transport for google-auth. The metadata server is plain HTTP, and never proxied."""
        import urllib3

        parts = urlsplit(url)
        env = self._env if parts.scheme == "https" else None
        try:
            return blocking_request(
                method, url, proxy_env=env, timeout=_TIMEOUT, body=body, headers=headers
            )
        except urllib3.exceptions.HTTPError as error:
            raise AuthFailed(
                f"spec.auth.gke: cannot reach {parts.netloc} ({type(error).__name__})"
            ) from None


def _json(response: Any, who: str) -> Any:
    if response.status != 200:
        detail = shorten(response.data.decode(errors="replace"), 300)
        raise AuthFailed(f"spec.auth.gke: {who} answered {response.status}: {detail}")
    return json.loads(response.data)


def _seconds_until(moment: datetime) -> float:
    return (moment - datetime.now(UTC)).total_seconds()
