"""Passes calls to ministack, and corrects the answers in which it is known to differ from AWS.

Left uncorrected: REVERT_DRIFT for all but SSM parameters, pagination of changes, and the deletion
of a bucket that is not empty.
"""

import asyncio
import html
import json
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, urlencode, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import yaml
from aiohttp import web

_HOP = {"host", "content-length", "transfer-encoding", "connection", "expect", "accept-encoding"}
_UPDATABLE = re.compile(r"(CREATE|UPDATE|IMPORT|UPDATE_ROLLBACK|IMPORT_ROLLBACK)_COMPLETE")


@dataclass
class Call:
    action: str
    params: dict
    service: str
    region: str
    key: str
    """The access key that signed it."""
    method: str = field(repr=False)
    path: str
    headers: dict = field(repr=False)
    body: bytes = field(repr=False)
    status: int = 0

    @classmethod
    async def read(cls, request):
        if request.headers.get("Expect"):
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = await request.content.read()
        scope = re.search(r"Credential=([^,]+)", request.headers["Authorization"])[1]
        key, _, region, service, _ = scope.split("/")
        query = service in ("cloudformation", "sts")
        params = dict(parse_qsl(body.decode(), keep_blank_values=True)) if query else {}
        target = request.headers.get("X-Amz-Target", "").rpartition(".")[2]
        action = params.get("Action") or target or f"{request.method.title()}Object"
        headers = {k.lower(): v for k, v in request.headers.items() if k.lower() not in _HOP}
        where = (request.method, request.raw_path)
        return cls(action, params, service, region, key, *where, headers, body)

    def members(self, name, suffix=""):
        pattern = re.compile(rf"{name}\.member\.\d+{suffix}")
        return [value for key, value in self.params.items() if pattern.fullmatch(key)]

    def but(self, action, **params):
        """Another call by the same caller."""
        whole = params | {"Action": action, "Version": "2010-05-15"}
        return replace(self, action=action, params=whole)


@dataclass(frozen=True)
class Reply:
    status: int
    text: str
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/xml"})

    def __getitem__(self, tag):
        found = re.search(f"<{tag}>(.*?)</{tag}>", self.text, re.DOTALL)
        return found[1] if found else ""

    def having(self, **tags):
        """Sets the first element of each name, or else adds one after the StackId."""
        text = self.text
        for tag, value in tags.items():
            new = f"<{tag}>{escape(value)}</{tag}>"
            old = re.search(f"<{tag}>.*?</{tag}>|<{tag} ?/>", text, re.DOTALL)
            old, new = (old[0], new) if old else ("</StackId>", f"</StackId>{new}")
            text = text.replace(old, new, 1)
        return replace(self, text=text)

    def response(self):
        body = self.text.encode(errors="surrogateescape")
        return web.Response(status=self.status, body=body, headers=self.headers)


def refusal(code, message, status=400, service=""):
    error = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    return Reply(status, error if service == "s3" else f"<ErrorResponse>{error}</ErrorResponse>")


def _invalid(message):
    return refusal("ValidationError", message)


def _done(call):
    name = call.action
    return Reply(200, f"<{name}Response><{name}Result></{name}Result></{name}Response>")


def _name(name_or_arn):
    return name_or_arn.split("/")[1] if name_or_arn.startswith("arn:") else name_or_arn


def _parse(text):
    try:
        parsed = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        return None
    return parsed if isinstance(parsed, dict) else None


@dataclass
class ChangeSet:
    request: Call
    described: Reply
    ready_at: float
    outputs_only: bool
    executed: bool = False
    drifted: list = field(default_factory=list)
    """The SSM parameters that it puts back."""
    drift_only: bool = False


class Answers:
    def __init__(self, http, url, corrected=True):
        self._http, self._url, self._corrected = http, url, corrected
        self.planning_seconds = 0.0
        """How long a new change set stays CREATE_IN_PROGRESS."""
        self.bucket_owner = "000000000000"
        self.stack_overrides, self.set_override = {}, None
        self.sets = {}
        """By ARN: those that are executed, and those that still exist."""
        self._aliases, self._tokens, self._locks = {}, {}, defaultdict(asyncio.Lock)
        self._extras = defaultdict(dict)

    async def handle(self, request):
        return (await self.answer(await Call.read(request))).response()

    async def answer(self, call):
        correct = getattr(self, re.sub("[A-Z]", lambda m: f"_{m[0].lower()}", call.action), None)
        if not (self._corrected and correct):
            return await self._forward(call)
        token = call.params.get("ClientToken") or call.params.get("ClientRequestToken")
        if not token:
            return await correct(call)
        async with self._locks[token]:
            if token in self._tokens:
                earlier, reply = self._tokens[token]
                taken = refusal("TokenAlreadyExistsException", "the token is already in use")
                return reply if earlier == call.params else taken
            if (reply := await correct(call)).status == 200:
                self._tokens[token] = (call.params, reply)
            return reply

    async def _forward(self, call):
        params = {key: self._aliases.get(value, value) for key, value in call.params.items()}
        body = urlencode(params).encode() if params else call.body
        async with self._http.request(
            call.method, self._url + call.path, headers=call.headers, data=body
        ) as reply:
            text = (await reply.read()).decode(errors="surrogateescape")
        for shown, real in self._aliases.items():
            text = text.replace(real, shown)
        headers = {k: v for k, v in reply.headers.items() if k.lower() not in _HOP}
        return Reply(reply.status, text, headers)

    async def _put_object(self, call):
        if call.headers.get("x-amz-expected-bucket-owner") not in (None, self.bucket_owner):
            return refusal("AccessDenied", "Access Denied", 403, "s3")
        return await self._forward(call)

    async def _describe_stacks(self, call):
        reply = await self._forward(call)
        if reply.status != 200 or "StackName" not in call.params:
            return reply
        reply = reply.having(**self._extras[reply["StackId"]])
        if reply["StackStatus"] == "REVIEW_IN_PROGRESS":
            reply = reply.having(Tags="")
        override = self.stack_overrides.get(reply["StackName"])
        if override and reply["StackStatus"] != "DELETE_COMPLETE":
            reply = reply.having(StackStatus=override[0], StackStatusReason=override[1])
        return reply

    async def _stack(self, call, name=""):
        name = name or call.params["StackName"]
        return await self._describe_stacks(call.but("DescribeStacks", StackName=name))

    async def _create_change_set(self, call):
        stack, new = await self._stack(call), _parse(await self._template(call))
        if refused := self._refuse_set(call, stack) or _refuse_inputs(call, new):
            return refused
        update = call.params.get("ChangeSetType") != "CREATE"
        # Asked by ARN, ministack lets the name of an executed set be used again.
        by_arn = {"StackName": stack["StackId"]} if update else {}
        made = await self._forward(replace(call, params=call.params | by_arn))
        if made.status != 200:
            return made
        if stack["StackStatus"] == "REVIEW_IN_PROGRESS":
            self._aliases[stack["StackId"]] = made["StackId"]
            made = made.having(StackId=stack["StackId"])
        described = await self._forward(call.but("DescribeChangeSet", ChangeSetName=made["Id"]))
        outputs_only = False
        if new and "contain changes" in described["StatusReason"]:
            old = await self._forward(call.but("GetTemplate", StackName=stack["StackId"]))
            old = _parse(html.unescape(old["TemplateBody"])) or {}
            if outputs_only := old.get("Outputs") != new.get("Outputs"):
                described = described.having(
                    Status="CREATE_COMPLETE", ExecutionStatus="AVAILABLE", StatusReason=""
                )
            elif "Transform" in new:
                described = described.having(StatusReason="No updates are to be performed.")
        ready_at = time.monotonic() + self.planning_seconds
        self.sets[made["Id"]] = ChangeSet(call, described, ready_at, outputs_only)
        if call.params.get("DeploymentMode") == "REVERT_DRIFT":
            await self._add_drift(self.sets[made["Id"]])
        return made

    async def _add_drift(self, change_set):
        call, described = change_set.request, change_set.described
        stack = {"StackName": described["StackId"]}
        await self._forward(call.but("DetectStackDrift", **stack))
        found = await self._forward(call.but("DescribeStackResourceDrifts", **stack))
        members = ""
        for drift in ElementTree.fromstring(found.text).iterfind(".//{*}StackResourceDrifts/*"):
            get = {child.tag.rpartition("}")[2]: child.text for child in drift}.get
            differs = get("StackResourceDriftStatus") in ("MODIFIED", "DELETED")
            if differs and get("ResourceType") == "AWS::SSM::Parameter":
                wanted, id = json.loads(get("ExpectedProperties")), get("LogicalResourceId")
                change_set.drifted.append({key: wanted[key] for key in ("Name", "Type", "Value")})
                if f"<LogicalResourceId>{id}<" not in described.text:
                    members += _restoring(id, json.loads(get("ActualProperties") or "{}"), wanted)
        if members and "contain changes" in described["StatusReason"]:
            change_set.drift_only = True
            described = described.having(
                Status="CREATE_COMPLETE", ExecutionStatus="AVAILABLE", StatusReason=""
            )
        text = described.text.replace("</Changes>", f"{members}</Changes>")
        change_set.described = replace(described, text=text)

    async def _put_parameter_back(self, call, parameter):
        headers = {
            "authorization": call.headers["authorization"].replace("/cloudformation/", "/ssm/"),
            "x-amz-target": "AmazonSSM.PutParameter",
            "content-type": "application/x-amz-json-1.1",
        }
        body = json.dumps(parameter | {"Overwrite": True}).encode()
        await self._forward(replace(call, params={}, headers=headers, body=body))

    def _refuse_set(self, call, stack):
        name, status = call.params["ChangeSetName"], stack["StackStatus"]
        if not re.fullmatch(r"[a-zA-Z][-a-zA-Z0-9]{0,127}", name):
            return _invalid(f"Value '{name}' at 'changeSetName' failed to satisfy constraint")
        if self._find(call):
            return refusal("AlreadyExistsException", f"ChangeSet {name} already exists")
        if call.params.get("ChangeSetType") == "CREATE":
            if status not in ("", "REVIEW_IN_PROGRESS"):
                return _invalid(
                    f"Stack [{stack['StackName']}] already exists and cannot be created again "
                    f"with the changeSet [{name}]."
                )
        elif status in ("", "REVIEW_IN_PROGRESS", "DELETE_COMPLETE"):
            return _invalid(f"Stack [{call.params['StackName']}] does not exist")
        elif not _UPDATABLE.fullmatch(status):
            return _invalid(
                f"Stack:{stack['StackId']} is in {status} state and can not be updated."
            )
        return None

    async def _template(self, call):
        if url := call.params.get("TemplateURL"):
            get = replace(call, method="GET", path=urlsplit(url).path, params={}, body=b"")
            signed = call.headers["authorization"].replace("/cloudformation/", "/s3/")
            return (await self._forward(replace(get, headers={"authorization": signed}))).text
        return call.params.get("TemplateBody", "")

    def _find(self, call):
        """An executed set is found by its ARN only."""
        wanted, stack = call.params["ChangeSetName"], _name(call.params.get("StackName", ""))
        for arn, each in self.sets.items():
            named = (each.request.region, each.described["StackName"], _name(arn))
            if arn == wanted or (not each.executed and named == (call.region, stack, wanted)):
                return each
        return None

    async def _describe_change_set(self, call):
        if not (found := self._find(call)):
            message = f"ChangeSet [{call.params['ChangeSetName']}] does not exist"
            return refusal("ChangeSetNotFound", message, 404)
        described = found.described
        if found.executed:
            live = await self._forward(call)
            known = live.status == 200 and not (found.outputs_only or found.drift_only)
            return live if known else described.having(ExecutionStatus="EXECUTE_COMPLETE")
        planning = time.monotonic() < found.ready_at and ("CREATE_IN_PROGRESS", "UNAVAILABLE", "")
        if state := planning or self.set_override:
            tags = ("Status", "ExecutionStatus", "StatusReason")
            return described.having(**dict(zip(tags, state, strict=True)))
        return described

    async def _execute_change_set(self, call):
        seen = await self._describe_change_set(call.but("DescribeChangeSet", **call.params))
        if seen.status != 200:
            return seen
        if (state := seen["ExecutionStatus"]) != "AVAILABLE":
            message = f"ChangeSet [{seen['ChangeSetId']}] cannot be executed in status [{state}]"
            return refusal("InvalidChangeSetStatus", message)
        found, arn = self._find(call), seen["ChangeSetId"]
        update = call.but("UpdateStack", **found.request.params)
        execute = replace(call, params=call.params | {"ChangeSetName": arn})
        for parameter in found.drifted:
            await self._put_parameter_back(call, parameter)
        if not found.drift_only:
            reply = await self._forward(update if found.outputs_only else execute)
            if reply.status != 200:
                return reply
        found.executed = True
        self._drop_sets(seen["StackId"])
        self.stack_overrides.pop(seen["StackName"], None)
        extras = self._extras[seen["StackId"]]
        extras["ChangeSetId"] = arn
        extras.pop("StackStatusReason", None)
        if role := found.request.params.get("RoleARN"):
            extras["RoleARN"] = role
        return _done(call)

    async def _delete_change_set(self, call):
        if found := self._find(call):
            if found.executed or time.monotonic() < found.ready_at:
                return refusal("InvalidChangeSetStatus", "Cannot delete ChangeSet in this status")
            del self.sets[found.described["ChangeSetId"]]
        return await self._forward(call)

    def _drop_sets(self, stack_id):
        for arn, each in list(self.sets.items()):
            if each.described["StackId"] == stack_id and not each.executed:
                del self.sets[arn]

    async def _update_stack(self, call):
        if (reply := await self._forward(call)).status == 200:
            self._extras[reply["StackId"]].pop("ChangeSetId", None)
            for each in self.sets.values():
                if each.described["StackId"] == reply["StackId"]:
                    each.described = each.described.having(ExecutionStatus="OBSOLETE")
        return reply

    async def _delete_stack(self, call):
        stack, reply = await self._stack(call), await self._forward(call)
        if used := re.fullmatch(r"Export (\S+) is imported by stack (\S+)", reply["Message"]):
            reason = f"Export {used[1]} cannot be deleted as it is in use by {used[2]}"
            self._extras[stack["StackId"]]["StackStatusReason"] = reason
            return _done(call)
        if reply.status == 200:
            self._drop_sets(stack["StackId"])
            self.stack_overrides.pop(stack["StackName"], None)
        return reply

    async def _continue_update_rollback(self, call):
        name = _name(call.params["StackName"])
        if (self.stack_overrides.get(name) or [""])[0] != "UPDATE_ROLLBACK_FAILED":
            return await self._forward(call)
        self.stack_overrides[name] = ("UPDATE_ROLLBACK_COMPLETE", "")
        return _done(call)


def _restoring(id, actual, wanted):
    """The change of a drift-aware set that puts an SSM parameter back."""
    how = "<Action>Add</Action>"
    if actual:
        how = (
            "<Action>Modify</Action><Replacement>False</Replacement><Details><member><Target>"
            "<Attribute>Properties</Attribute><Name>Value</Name><Path>/Properties/Value</Path>"
            f"<BeforeValue>{escape(actual['Value'])}</BeforeValue>"
            f"<AfterValue>{escape(wanted['Value'])}</AfterValue></Target></member></Details>"
        )
    return (
        f"<member><Type>Resource</Type><ResourceChange><LogicalResourceId>{id}</LogicalResourceId>"
        f"<ResourceType>AWS::SSM::Parameter</ResourceType>{how}</ResourceChange></member>"
    )


def _refuse_inputs(call, template):
    if template is None:
        return None
    tags, given = call.members("Tags", ".Key"), call.members("Parameters", ".ParameterKey")
    if unknown := [name for name in given if name not in (template.get("Parameters") or ())]:
        return _invalid(f"Parameters: [{', '.join(unknown)}] do not exist in the template")
    if len(set(tags)) < len(tags):
        return _invalid("Duplicate tag keys found")
    if "AWS::IAM::" in str(template) and "IAM" not in str(call.members("Capabilities")):
        message = "Requires capabilities : [CAPABILITY_IAM]"
        return refusal("InsufficientCapabilitiesException", message)
    return None
