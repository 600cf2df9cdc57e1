"""Against loopback mocks alone: every endpoint is overridden."""

import base64
import hashlib
import hmac
import json
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from yarl import URL

from sealane.api.cluster import ClusterAuth
from sealane.base.errors import TerminalError
from sealane.base.grants import Grants
from sealane.clusters.cloud_login import CloudLogins, GkeLogin
from sealane.kube.auth import AuthFailed
from tests.support.api_proxy import serving
from tests.support.members import StandIn, add_cluster

ROLE = "arn:aws:iam::123456789012:role/team"
ACCOUNT = "team@project.iam.gserviceaccount.com"
EKS = {"clusterName": "prod", "region": "eu-west-1"}
ASSUMED = """<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLEKEY</AccessKeyId>
<SecretAccessKey>role-secret</SecretAccessKey><SessionToken>session</SessionToken>
<Expiration>{}</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"""


class Cloud:
    def __init__(self):
        self.issued, self.refusing = 0, False

    async def answer(self, request):
        later = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
        if self.refusing:
            return web.json_response({"error": "denied"}, status=403)
        if request.path.startswith("/computeMetadata/v1/instance/service-accounts/default/token"):
            assert request.headers["Metadata-Flavor"] == "Google"
            self.issued += 1
            return web.json_response({"access_token": f"node-{self.issued}", "expires_in": 3600})
        if request.path == "/token":
            assert (await request.post())["assertion"].count(".") == 2
            return web.json_response({"access_token": "from-key", "expires_in": 3600})
        if request.path == f"/v1/projects/-/serviceAccounts/{ACCOUNT}:generateAccessToken":
            by = request.headers["Authorization"].removeprefix("Bearer ")
            return web.json_response({"accessToken": f"team-by-{by}", "expireTime": later})
        assert (await request.post())["RoleArn"] == ROLE
        return web.Response(text=ASSUMED.format(later))

    def login(self, **auth):
        return CloudLogins(self.env, Grants(), Grants()).login(ClusterAuth.model_validate(auth))


@pytest.fixture
async def cloud(monkeypatch):
    cloud, send = Cloud(), GkeLogin._send
    async with serving(cloud.answer) as cloud.url:

        def only_to_the_mock(login, url, *arguments, **options):
            assert url.startswith(f"{cloud.url}/")
            return send(login, url, *arguments, **options)

        monkeypatch.setattr(GkeLogin, "_send", only_to_the_mock)
        cloud.env = {
            "AWS_ENDPOINT_URL_STS": cloud.url,
            "GCE_METADATA_HOST": cloud.url.removeprefix("http://"),
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_IAMCREDENTIALS": cloud.url,
            "GOOGLE_APPLICATION_CREDENTIALS": "",
        }
        yield cloud


def signature(url, secret, cluster):
    """Signature Version 4, as STS works it out from the request that EKS sends."""
    pairs = sorted(p for p in url.raw_query_string.split("&") if "X-Amz-Signature" not in p)
    headers = f"host:{url.host}:{url.port}\nx-k8s-aws-id:{cluster}\n"
    empty = hashlib.sha256().hexdigest()
    request = "\n".join(["GET", "/", "&".join(pairs), headers, "host;x-k8s-aws-id", empty])
    scope, key = url.query["X-Amz-Credential"].partition("/")[2], f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    digest = hashlib.sha256(request.encode()).hexdigest()
    text = "\n".join(["AWS4-HMAC-SHA256", url.query["X-Amz-Date"], scope, digest])
    return hmac.digest(key, text.encode(), "sha256").hex()


@pytest.mark.parametrize(("role", "secret"), [("", "test"), (ROLE, "role-secret")])
async def test_an_eks_token_is_a_request_signed_for_that_cluster(cloud, role, secret):
    header = await cloud.login(eks=EKS | {"roleArn": role}).header()
    encoded = header.removeprefix("Bearer k8s-aws-v1.")
    url = URL(base64.urlsafe_b64decode(encoded + "==").decode(), encoded=True)
    assert url.query["Action"] == "GetCallerIdentity" and "=" not in encoded
    assert "/eu-west-1/sts/" in url.query["X-Amz-Credential"]
    assert url.query["X-Amz-Signature"] == signature(url, secret, "prod")


async def test_an_eks_login_leaves_its_client_fit_for_other_calls(cloud):
    logins = CloudLogins(cloud.env, Grants(), Grants())
    await logins.login(ClusterAuth.model_validate({"eks": EKS})).header()
    url = logins.aws.client("sts", EKS["region"]).generate_presigned_url("get_caller_identity")
    assert URL(url).query["X-Amz-SignedHeaders"] == "host"


@pytest.mark.filterwarnings("ignore:The load_credentials_from_file")
async def test_a_gke_token_can_come_from_a_key_file_and_by_impersonation(cloud, tmp_path):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    file = tmp_path / "key.json"
    cloud.env["GOOGLE_APPLICATION_CREDENTIALS"] = str(file)
    with pytest.raises(AuthFailed, match="not found"):
        await cloud.login(gke={}).header()
    account = {"type": "service_account", "client_email": "operator@example", "project_id": "a"}
    account |= {"private_key": key.decode(), "token_uri": f"{cloud.url}/token"}
    file.write_text(json.dumps(account))
    assert await cloud.login(gke={}).header() == "Bearer from-key"
    assert await cloud.login(gke={"serviceAccount": ACCOUNT}).header() == "Bearer team-by-from-key"


@pytest.mark.parametrize("auth", [{"eks": EKS | {"roleArn": ROLE}}, {"gke": {}}])
async def test_a_clouds_refusal_is_a_failed_login(cloud, auth):
    cloud.refusing = True
    with pytest.raises(AuthFailed, match=f"spec.auth.{next(iter(auth))}"):
        await cloud.login(**auth).header()


@pytest.mark.parametrize(
    ("namespace", "auth", "saying"),
    [
        ("other", {"eks": EKS | {"roleArn": ROLE}}, f"--allow-aws-role other={ROLE}"),
        ("team", {"eks": EKS}, "--allow-aws-role team=self"),
        ("other", {"gke": {"serviceAccount": ACCOUNT}}, "--allow-gcp-account other=team@"),
        ("team", {"gke": {}}, "--allow-gcp-account team=self"),
        ("team", {"gke": {"serviceAccount": f"a@b/../{ACCOUNT}"}}, "must be of the form"),
        ("team", {"eks": EKS, "gke": {}}, "both"),
    ],
)
def test_an_identity_must_be_granted_to_the_namespace(namespace, auth, saying):
    logins = CloudLogins({}, Grants.parse([f"team={ROLE}"]), Grants.parse([f"team=*{ACCOUNT}"]))
    logins.check(ClusterAuth.model_validate({"eks": EKS | {"roleArn": ROLE}}), "team")
    with pytest.raises(TerminalError, match=saying):
        logins.check(ClusterAuth.model_validate(auth), namespace)


async def test_a_granted_login_replaces_the_kubeconfigs_exec_and_is_renewed(world, cloud):
    world.env.update(cloud.env)
    async with StandIn() as server:
        config = server.with_user({"exec": {"command": "false"}})
        await add_cluster(world, config, auth={"gke": {"serviceAccount": ACCOUNT}})
        await add_cluster(world, config, "greedy", auth={"gke": {}})
        await world.start(trust_authors=False, gcp_accounts=Grants.parse([f"test-*={ACCOUNT}"]))
        await world.ready("cluster/member")
        await world.in_state("cluster/greedy", "Stalled", "the operator's own identity")
        assert set(server.logins) == {"team-by-node-1"}
        server.refusal = 401
        await world.request("cluster/member")
        await world.in_state("cluster/member", "Failed", "refuses the credentials")
        assert "team-by-node-2" in server.logins
