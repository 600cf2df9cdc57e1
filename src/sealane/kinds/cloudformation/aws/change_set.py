"""Builds a change set's name and request, and uploads its templates."""

import hashlib
import re
from collections.abc import Mapping

from sealane.api.deployable import Run
from sealane.api.model import Json
from sealane.kinds.cloudformation.aws.client import Aws, AwsError
from sealane.kinds.cloudformation.aws.observe import LiveStack
from sealane.kinds.cloudformation.decide import Owner
from sealane.kinds.cloudformation.inputs import RunSpec
from sealane.kinds.cloudformation.model import CloudFormationTarget
from sealane.kinds.cloudformation.tags import Claimant, all_tags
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


def wanted_tags(
    claimant: Claimant,
    run_spec: RunSpec,
    target: CloudFormationTarget,
    stack: LiveStack,
    *,
    add_hub: bool,
) -> dict[str, str]:
    """Return the tags for a change set. `add_hub` matters only if the stack `lacks_hub`."""
    hub, ours = claimant.hub, stack.owner(claimant, target) is Owner.US
    if ours and (stack.hub or (stack.lacks_hub and not add_hub)):
        hub = stack.hub
    return all_tags(claimant.key, hub, run_spec.tags, stack.tags, target.tag_keys if ours else ())


async def change_set_request(
    aws: Aws, run_spec: RunSpec, stack: LiveStack, tags: Mapping[str, str], *, create: bool
) -> Json:
    """Upload the templates, and return CreateChangeSet's arguments, except for the name."""
    role, parameters = run_spec.target.service_role_arn, run_spec.parameters.items()
    return {
        # Update by ARN, so that a new stack with the same name is never changed by mistake.
        "StackName": run_spec.target.stack_name if create else stack.id,
        "ChangeSetType": "CREATE" if create else "UPDATE",
        "Description": "Managed by Flux",
        "IncludeNestedStacks": True,
        "Capabilities": list(run_spec.capabilities),
        "Parameters": [{"ParameterKey": name, "ParameterValue": v} for name, v in parameters],
        "Tags": [{"Key": name, "Value": value} for name, value in tags.items()],
        **({"RoleARN": role} if role else {}),
        **({"DeploymentMode": "REVERT_DRIFT"} if run_spec.repair and not create else {}),
        **await _template_argument(aws, run_spec),
    }


async def _template_argument(aws: Aws, run_spec: RunSpec) -> Json:
    root, region = run_spec.template, run_spec.bucket_region or run_spec.target.region
    assert root
    if not run_spec.bucket:
        return {"TemplateBody": root.text}
    domain = await aws.domain(region)

    # Name each object by its content. A new URL for the same nested template counts as a change.
    def key_of(template: Template) -> str:
        return f"flux-{run_spec.target.stack_name}-{template.digest[:40]}.template"

    def url_of(template: Template) -> str:
        return f"https://s3.{region}.{domain}/{run_spec.bucket}/{key_of(template)}"

    try:
        # Upload every template every time, because the bucket may expire its objects.
        for template in root.walk():
            await aws.call(
                *("s3", region, "", "put_object"),
                Bucket=run_spec.bucket,
                Key=key_of(template),
                Body=template.body(url_of).encode(),
                ACL="bucket-owner-full-control",
                ExpectedBucketOwner=await aws.own_account(region),
            )
    except AwsError as error:
        error.reason = "TemplateUploadFailed"
        raise
    return {"TemplateURL": url_of(root)}
