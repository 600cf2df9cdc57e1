"""Lists what a change set changes and what a stack holds, through all their nested stacks."""

from collections.abc import AsyncIterator

from sealane.api.model import Json
from sealane.api.plan import DESTRUCTIVE
from sealane.kinds.cloudformation.aws.changes import STACK, action_of, is_retained, name_of
from sealane.kinds.cloudformation.aws.client import Endpoint, if_allowed
from sealane.reconciler.changes import Change

ALL_PAGES = 10_000


async def resources_of(aws: Endpoint, stack_id: str) -> list[Json]:
    listed = aws.items(
        "list_stack_resources", "StackResourceSummaries", ALL_PAGES, StackName=stack_id
    )
    return [each async for each in listed if each["ResourceStatus"] != "DELETE_COMPLETE"]


async def deleted_with(aws: Endpoint, stack_id: str, inside: str = "") -> list[Change]:
    """Return what deleting the stack deletes, as far as we are allowed to list it."""
    changes, queue = list[Change](), [(stack_id, inside)]
    for id, parents in queue:
        with if_allowed():
            for each in await resources_of(aws, id):
                physical = each.get("PhysicalResourceId")
                changes.append(Change("Delete", name_of(each, parents), unshown=physical))
                if each["ResourceType"] == STACK and physical:
                    queue.append((physical, f"{parents}{each['LogicalResourceId']}/"))
    return changes


async def deleted_in_nested(aws: Endpoint, parents: str, change: Json) -> list[Change]:
    """Return what goes with a removed nested stack, unless AWS has listed that itself."""
    removed = (change["Action"], change.get("ResourceType")) == ("Remove", STACK)
    physical = change.get("PhysicalResourceId")
    if not (removed and physical) or is_retained(change) or change.get("ChangeSetId"):
        return []
    return await deleted_with(aws, physical, f"{parents}{change['LogicalResourceId']}/")


async def is_destructive_set(aws: Endpoint, change_set: str) -> bool:
    return any([action_of(each) in DESTRUCTIVE async for _, each in _changes(aws, change_set)])


async def changes_of(aws: Endpoint, change_set: str) -> list[tuple[str, Json]]:
    """Return each change, with the path of its parent stacks.

    Asked for values, AWS leaves out some resources, such as those that only follow a GetAtt. So
    ask both ways.
    """
    found: dict[tuple[str, str], tuple[str, Json]] = {}
    for values in (False, True):
        async for parents, change in _changes(aws, change_set, values=values):
            key = (name_of(change, parents), change["Action"])
            _, plain = found.get(key, (parents, change))
            if action_of(plain) in DESTRUCTIVE and action_of(change) not in DESTRUCTIVE:
                change = change | {"Replacement": plain.get("Replacement", "")}
            found[key] = (parents, plain | change)
    return list(found.values())


async def _changes(
    aws: Endpoint, change_set: str, *, values: bool = False
) -> AsyncIterator[tuple[str, Json]]:
    queue, more = [(change_set, "")], {"IncludePropertyValues": True} if values else {}
    for id, parents in queue:
        pages = aws.items("describe_change_set", "Changes", ALL_PAGES, ChangeSetName=id, **more)
        async for each in pages:
            change = each["ResourceChange"]
            if (nested := change.get("ChangeSetId")) and not is_retained(change):
                queue.append((nested, f"{parents}{change['LogicalResourceId']}/"))
            elif change.get("ResourceType") == STACK and action_of(change) == "Update":
                # AWS does not describe the changes inside this nested stack, so assume the worst.
                inside = "Properties" in (change.get("Scope") or ["Properties"])
                change = change | {"Replacement": "Conditional"} if inside else change
            yield parents, change
