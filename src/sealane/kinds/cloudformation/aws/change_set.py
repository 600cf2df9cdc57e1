"""Builds a change set's name and request, and uploads its templates."""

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
    """Use the upstream controller's name. Add a hash if it is too long, or if `unique` is given."""
    name = re.sub(r"[^a-zA-Z0-9]+", "-", f"flux-{run.generation}-{run.revision}")
    if len(name) <= _MAX_NAME_LENGTH and not unique:
        return name
    suffix = hashlib.sha256(f"{name}{unique}".encode()).hexdigest()[:10]
    return f"{name[: _MAX_NAME_LENGTH - len(suffix) - 1]}-{suffix}"


def token(run: Run, step: str) -> str:
    """Return an idempotency token for one step of a run. AWS shows it in the stack's events."""
    return re.sub(r"[^a-zA-Z0-9]+", "-", f"sealane-{run.id}-{step}")


class ChangeSetBuilder:
    def __init__(self, aws: Aws, bucket: str, bucket_region: str) -> None:
        self._aws, self._bucket, self._region = aws, bucket, bucket_region

    async def request(self, key: Key, run_spec: RunSpec, stack: LiveStack, *, create: bool) -> Json:
        """Upload the templates, and return CreateChangeSet's arguments, except for the name."""
        tags, role = all_tags(key, run_spec.tags, stack.tags), run_spec.target.service_role_arn
        return {
            # Update by ARN, so that a new stack with the same name is never changed by mistake.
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

        # Name each object by its content. A new URL for the same nested template counts as a
        # change.
        def key_of(each: Template) -> str:
            return f"flux-{run_spec.target.stack_name}-{each.digest[:40]}.template"

        def url_of(each: Template) -> str:
            return f"https://s3.{region}.{domain}/{self._bucket}/{key_of(each)}"

        try:
            # Upload every template every time, because the bucket may expire its objects.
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
