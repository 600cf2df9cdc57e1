"""Calls AWS with bounded concurrency, a rate limit per account and region, and typed errors."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from sealane.api.model import Json
from sealane.base.aio import SingleFlight
from sealane.base.aws import AwsSessions
from sealane.base.backoff import backoff
from sealane.base.errors import Outage, TransientError
from sealane.base.ratelimit import RateLimit
from sealane.kinds.cloudformation.model import CloudFormationTarget

CALLS_PER_SECOND, BURST = 20, 100
_THROTTLED_TRIES = 4
_THROTTLES = {
    *("Throttling", "ThrottlingException", "RequestLimitExceeded"),
    *("TooManyRequestsException", "SlowDown", "ThrottledException"),
    *("RequestThrottled", "RequestThrottledException"),
}
"""botocore's throttling codes, without other services' and LimitExceededException (a quota here).
"""
_TIMEOUTS = {"RequestTimeout", "RequestTimeoutException"}


class AwsError(TransientError):
    """AWS refused the call, or it could not be made at all."""

    default_reason = "CloudFormationApiCallFailed"

    def __init__(self, operation: str, code: str, text: str) -> None:
        super().__init__(f"{operation}: {code}: {text}" if code else f"{operation}: {text}")
        self.code, self.text = code, text


class Throttled(AwsError):
    outage = Outage.CERTAIN


class NoAnswer(AwsError):
    """The call may or may not have taken effect."""

    outage = Outage.CERTAIN


@contextlib.contextmanager
def if_allowed() -> Iterator[None]:
    """Ignore the failure of an optional call. Throttling is still raised, for a retry."""
    try:
        yield
    except Throttled:
        raise
    except AwsError:
        pass


class Aws:
    def __init__(self, sessions: AwsSessions, concurrency: int) -> None:
        self._sessions = sessions
        # Use our own threads, so that hanging AWS calls cannot hold up all other blocking work.
        self._threads = ThreadPoolExecutor(concurrency, "aws")
        self._limits: dict[tuple[str, str], RateLimit] = {}
        self._own_account = ""
        self._identity_calls: SingleFlight[str, Json] = SingleFlight()

    def at(self, target: CloudFormationTarget) -> "Endpoint":
        return Endpoint(self, target.region, target.assume_role_arn)

    async def own_account(self, region: str) -> str:
        """Return the operator's account id. Concurrent callers share one call."""
        if not self._own_account:
            identify = partial(self.call, "sts", region, "", "get_caller_identity")
            identity = await self._identity_calls.join(region, identify)
            self._own_account = identity["Account"]
        return self._own_account

    async def domain(self, region: str) -> str:
        return await asyncio.wrap_future(self._threads.submit(self._sessions.domain, region))

    async def call(
        self, service: str, region: str, role: str, operation: str, /, **arguments: Any
    ) -> Json:
        account = ""  # The call to STS is how we learn the account.
        if service != "sts":
            account = role.split(":")[4] if role else await self.own_account(region)
        limit = self._limits.setdefault((account, region), RateLimit(CALLS_PER_SECOND, BURST))
        tries, call = 0, partial(self._blocking, service, region, role, operation, arguments)
        while True:
            await limit.wait()
            try:
                return await asyncio.wrap_future(self._threads.submit(call))
            except Throttled:
                limit.slow_down()
                if (tries := tries + 1) == _THROTTLED_TRIES:
                    raise
            await asyncio.sleep(backoff(tries, first=0.1))

    def _blocking(
        self, service: str, region: str, role: str, operation: str, arguments: Json
    ) -> Json:
        from botocore import exceptions
        from botocore.parsers import ResponseParserError

        name = operation.title().replace("_", "")
        try:
            client = self._sessions.client(service, region, role)
            return dict(getattr(client, operation)(**arguments))
        except exceptions.ClientError as error:
            code, text = (error.response.get("Error", {}).get(k) or "" for k in ("Code", "Message"))
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 400)
            raise _error_class(code, status)(error.operation_name, code, text) from None
        except ResponseParserError:
            raise NoAnswer(name, "", "the answer cannot be read") from None
        except exceptions.NoCredentialsError:
            self._sessions.forget_missing_credentials()
            raise AwsError(name, "", "the operator has no AWS credentials; give it some") from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise NoAnswer(name, "", str(error)) from None
        except exceptions.BotoCoreError as error:
            raise AwsError(name, "", str(error)) from None


def _error_class(code: str, status: int) -> type[AwsError]:
    if code in _THROTTLES or status == 429:
        return Throttled
    return NoAnswer if code in _TIMEOUTS or status >= 500 else AwsError


@dataclass(frozen=True)
class Endpoint:
    """CloudFormation in one region, as one identity."""

    aws: Aws
    region: str
    role: str

    async def call(self, operation: str, **arguments: Any) -> Json:
        return await self.aws.call("cloudformation", self.region, self.role, operation, **arguments)

    async def items(
        self, operation: str, field: str, pages: int, **arguments: Any
    ) -> AsyncIterator[Json]:
        for _ in range(pages):
            page = await self.call(operation, **arguments)
            for item in page.get(field) or []:
                yield item
            if not page.get("NextToken"):
                return
            arguments["NextToken"] = page["NextToken"]
