"""Makes a change set: its name, its uploads and the request."""

import hashlib
import re

from sealane.api.deployable import Run
from sealane.api.model import Json
from sealane.base.key import Key
from sealane.kinds.cloudformation.aws.client import Aws, AwsError
from sealane.kinds.cloudformation.aws.observe import LiveStack
from sealane.kinds.cloudformation.inputs import RunSpec
from sealane.kinds.cloudformation.tags import all_tags
from sealane.kinds.cloudformation.template import Template

_MAX_NAME_LENGTH = 128


def change_set_name(run: Run, *, unique: str = "") -> str:
    """The original's name. It gets a suffix only if it is cut short, or if `unique` asks."""
    name = re.sub(r"[^a-zA-Z0-9]+", "-", f"flux-{run.generation}-{run.revision}")
    if len(name) <= _MAX_NAME_LENGTH and not unique:
        return name
    suffix = hashlib.sha256(f"{name}{unique}".encode()).hexdigest()[:10]
    return f"{name[: _MAX_NAME_LENGTH - len(suffix) - 1]}-{suffix}"


def token(run: Run, step: str) -> str:
    """Lets AWS tell a repeated request from a new one. It also marks the stack's events."""
    return re.sub(r"[^a-zA-Z0-9]+", "-", f"sealane-{run.id}-{step}")


class ChangeSetBuilder:
    def __init__(self, aws: Aws, bucket: str, bucket_region: str) -> None:
        self._aws, self._bucket, self._region = aws, bucket, bucket_region

    async def request(self, key: Key, run_spec: RunSpec, stack: LiveStack, *, create: bool) -> Json:
        """The arguments of CreateChangeSet, but for its name. Templates are uploaded first."""
        tags, role = all_tags(key, run_spec.tags, stack.tags), run_spec.target.service_role_arn
        return {
            # By ARN, so that a stack that has just been replaced by another is not touched.
            "StackName": run_spec.target.stack_name if create else stack.id,
            "ChangeSetType": "CREATE" if create else "UPDATE",
            "Description": "Managed by Flux",
            "IncludeNestedStacks": True,
            "Capabilities": list(run_spec.capabilities),
            "Parameters": [
                {"ParameterKey": name, "ParameterValue": v}
                for name, v in run_spec.parameters.items()
            ],
            "Tags": [{"Key": name, "Value": value} for name, value in tags.items()],
            **({"RoleARN": role} if role else {}),
            **({"DeploymentMode": "REVERT_DRIFT"} if run_spec.repair and not create else {}),
            **await self._template(run_spec),
        }

    async def _template(self, run_spec: RunSpec) -> Json:
        template, region = run_spec.template, self._region or run_spec.target.region
        assert template
        if not self._bucket:
            return {"TemplateBody": template.text}
        domain = await self._aws.domain(region)

        # Named by content: a new URL for the same nested template would count as a change.
        def key_of(each: Template) -> str:
            return f"flux-{run_spec.target.stack_name}-{each.digest[:40]}.template"

        def url_of(each: Template) -> str:
            return f"https://s3.{region}.{domain}/{self._bucket}/{key_of(each)}"

        try:
            # All of them, each time, since the bucket may let its objects expire.
            for each in template.walk():
                await self._aws.call(
                    *("s3", region, "", "put_object"),
                    Bucket=self._bucket,
                    Key=key_of(each),
                    Body=each.body(url_of).encode(),
                    ACL="bucket-owner-full-control",
                    ExpectedBucketOwner=await self._aws.own_account(region),
                )
        except AwsError as error:
            error.reason = "TemplateUploadFailed"
            raise
        return {"TemplateURL": url_of(template)}
