"""Stands in for AWS: ministack on loopback, behind a layer that corrects it and plays faults.

with running_ministack() as url:                # Once for a process.
    async with fake_aws(url) as aws:            # Empties ministack.
        env.update(aws.env)                     # For the operator.
        await world.apply(cloudformation_stack("app"))
        assert (await aws.stack("app"))["StackStatus"] == "CREATE_COMPLETE"
        assert aws.faults.count("ExecuteChangeSet") == 1
"""

import asyncio
import contextlib
import fcntl
import functools
import hashlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

from sealane.base.files import remove, user_cache_dir
from tests.support.api_proxy import serving
from tests.support.aws_answers import Answers
from tests.support.aws_faults import Faults
from tests.support.endpoints import free_addresses
from tests.support.waiting import until

REGION, ACCOUNT = "us-west-2", "000000000000"
SAFE_ENV = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
}
"""With these, and no other AWS variable, an SDK has fake keys and nowhere to send them."""
_PINS = Path(__file__).parents[2] / "requirements" / "ministack.txt"


def keep_from_aws(env=os.environ):
    for name in [name for name in env if name.startswith("AWS_")]:
        del env[name]
    env.update(SAFE_ENV)


def ministack() -> Path:
    """The program, installed on first use. It pins botocore, so it has its own environment."""
    digest = hashlib.sha256(_PINS.read_bytes() + sys.version.encode()).hexdigest()[:12]
    prefix = user_cache_dir() / "test-tools" / f"ministack-{digest}"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ((prefix / "installed").exists() and (prefix / "bin" / "python").exists()):
            remove(prefix)
            uv = Path(sys.executable).with_name("uv")
            subprocess.run([uv, "venv", "-q", "--python", sys.executable, prefix], check=True)
            install = [uv, "pip", "install", "-q", "--no-deps", "--python", prefix, "-r", _PINS]
            subprocess.run(install, check=True)
            (prefix / "installed").touch()
    return prefix / "bin" / "ministack"


@contextlib.contextmanager
def running_ministack():
    """Its URL. Left to its defaults, it would listen everywhere and tidy up any Docker daemon."""
    program = ministack()
    port = int(free_addresses(1)[0].rpartition(":")[2])
    with tempfile.TemporaryDirectory(prefix="ministack-") as home:
        env = SAFE_ENV | {
            "HOME": home,
            "TMPDIR": home,
            "PATH": str(program.parent),
            "BIND_HOST": "127.0.0.1",
            "GATEWAY_PORT": str(port),
            "IOT_MTLS_ENABLED": "0",
            "SFTP_ENABLED": "0",
            "DOCKER_HOST": f"unix://{home}/no-docker.sock",
        }
        log = Path(home, "log")
        with log.open("w") as output:
            process = subprocess.Popen([program], env=env, cwd=home, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + 60
            while not _listens(port):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
            process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@functools.cache
def _session():
    import botocore.session

    return botocore.session.get_session()


class FakeAws:
    """Its own calls meet the corrections, but are neither counted nor given faults."""

    def __init__(self, url, side_url, faults, answers):
        self.url, self.faults, self.answers = url, faults, answers
        self.env = SAFE_ENV | {"AWS_ENDPOINT_URL": url, "AWS_REGION": REGION}
        self._side_url, self._clients = side_url, {}

    def client(self, service="cloudformation", region=REGION, account=ACCOUNT):
        """A botocore client. Use it in a thread, as `call` does: this loop must answer it."""
        if (key := (service, region, account)) not in self._clients:
            # To ministack, a key of twelve digits names an account.
            keys = {"aws_access_key_id": account, "aws_secret_access_key": "test"}
            self._clients[key] = _session().create_client(
                service, region, endpoint_url=self._side_url, **keys
            )
        return self._clients[key]

    async def call(self, operation, service="cloudformation", region=REGION, account=ACCOUNT, **kw):
        method = getattr(self.client(service, region, account), operation)
        return await asyncio.to_thread(method, **kw)

    async def stack(self, name, **where):
        """As DescribeStacks has it, or None."""
        try:
            return (await self.call("describe_stacks", StackName=name, **where))["Stacks"][0]
        except self.client().exceptions.ClientError as error:
            if "does not exist" in str(error):
                return None
            raise

    async def outputs(self, name, **where):
        outputs = (await self.stack(name, **where)).get("Outputs", [])
        return {each["OutputKey"]: each["OutputValue"] for each in outputs}

    async def tags(self, name, **where):
        tags = (await self.stack(name, **where)).get("Tags", [])
        return {tag["Key"]: tag["Value"] for tag in tags}

    async def settled(self, name):
        """The stack, once nothing is in progress on it, or None if it is gone."""

        async def at_rest():
            stack = await self.stack(name)
            return not (stack and stack["StackStatus"].endswith("_IN_PROGRESS")) and [stack]

        return (await until(at_rest))[0]

    async def create_stack(self, name, body, tags=None, **arguments):
        """As someone else would."""
        tags = [{"Key": key, "Value": value} for key, value in (tags or {}).items()]
        await self.call("create_stack", StackName=name, TemplateBody=body, Tags=tags, **arguments)
        return await self.settled(name)

    async def create_bucket(self, name="templates"):
        where = {"LocationConstraint": REGION}
        await self.call("create_bucket", "s3", Bucket=name, CreateBucketConfiguration=where)
        return name

    async def signal(self, name, status="SUCCESS", resource="Gate"):
        """Opens or fails a `GATE`, once the stack has come to it."""

        async def taken():
            with contextlib.suppress(self.client().exceptions.ClientError):
                ids = {"LogicalResourceId": resource, "UniqueId": "test"}
                return await self.call("signal_resource", StackName=name, Status=status, **ids)

        await until(taken)


@contextlib.asynccontextmanager
async def fake_aws(ministack_url, *, corrected=True):
    async with aiohttp.ClientSession() as http:
        async with http.post(f"{ministack_url}/_ministack/reset") as reply:
            reply.raise_for_status()
        answers = Answers(http, ministack_url, corrected)
        faults = Faults(answers)
        async with serving(faults.handle) as url, serving(answers.handle) as side_url:
            yield FakeAws(url, side_url, faults, answers)


GATE = {
    "Type": "AWS::CloudFormation::WaitCondition",
    "CreationPolicy": {"ResourceSignal": {"Timeout": "PT5M"}},
}
"""A resource that keeps its stack in progress until `FakeAws.signal`."""


def template(value="one", resources=None, **sections):
    """One SSM parameter, /<stack name>/value, whose value is also the output `Value`."""
    name = {"Fn::Sub": "/${AWS::StackName}/value"}
    properties = {"Name": name, "Type": "String", "Value": value}
    own = {"Value": {"Type": "AWS::SSM::Parameter", "Properties": properties}}
    whole = {"Resources": own | (resources or {}), "Outputs": {"Value": {"Value": value}}}
    return json.dumps(whole | sections, indent=1)


def cloudformation_stack(name="app", **spec):
    """By default the stack has the object's name, and reads the GitSource `source`."""
    defaults = {
        "stackName": name,
        "interval": "1h",
        "sourceRef": {"kind": "GitSource", "name": "source"},
    }
    return {
        "apiVersion": "cloudformation.contrib.fluxcd.io/v1alpha1",
        "kind": "CloudFormationStack",
        "metadata": {"name": name},
        "spec": defaults | spec,
    }


def owner_tags(namespace, name, version="v0.2.23"):
    """The tags that the original controller puts on a stack."""
    tags = {"version": version, "name": name, "namespace": namespace}
    return {f"cfn-flux-controller/{key}": value for key, value in tags.items()}
