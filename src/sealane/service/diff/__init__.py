"""Reports what would change. `compare` does so for a working copy, and this module for the hub."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.api.plan import DRIFTED, Changes, DriftReport, Plan
from sealane.api.view import View
from sealane.base.duration import format_duration
from sealane.base.errors import SealaneError
from sealane.base.key import Key, key_of
from sealane.kube.client import KubeClient
from sealane.registry import DEPLOYABLES
from sealane.service import plans

_SLOW_SECONDS = 10.0


@dataclass(frozen=True)
class Report:
    """The differences that were found for one object."""

    key: Key
    plan: Changes | None = None
    drift: DriftReport | None = None
    error: str = ""
    remark: str = ""
    new: bool = False
    """Whether the object is not on the hub yet."""

    @property
    def differs(self) -> bool:
        return self.new or any(each and each.changes for each in (self.plan, self.drift))

    def as_json(self) -> Json:
        optional: Json = {
            "plan": self.plan and {"changes": [], **self.plan.dump()},
            "drift": self.drift and self.drift.dump(),
            "error": self.error,
            "remark": self.remark,
        }
        always = {**self.key._asdict(), "differs": self.differs, "new": self.new}
        return always | {name: value for name, value in optional.items() if value}


def report_of(obj: Json, plan: Plan | None, error: str = "") -> Report:
    """Build the report of a live deployable, with the drift that its status records."""
    view = View(obj)
    condition, drift = view.condition(DRIFTED) or {}, view.status.get("drift") or {}
    drifted = condition.get("status") == "True" and drift.get("changes")
    unknown = condition.get("status") == "Unknown"
    return Report(
        key_of(obj),
        None if plan and plan.error else plan,
        DriftReport.model_validate(drift) if drifted else None,
        plan.error if plan else error,
        f"drift is unknown: {condition.get('message', '')}" if unknown else "",
    )


async def diff_live(
    client: KubeClient,
    named: Sequence[tuple[Kind, str]],
    namespace: str,
    timeout: float | None,
    warn: Callable[[str], None],
) -> list[Report]:
    """Report each object's waiting plan, or request one from the operator and wait for it."""

    async def reports(obj: Json) -> list[Report]:
        key, loop = key_of(obj), asyncio.get_running_loop()
        if key.kind not in DEPLOYABLES:
            children = await plans.planners(client, obj)
            found = [report_of(child, plans.waiting_plan(child)) for child in children]
            return [each for each in found if each.differs or each.remark] or [Report(key)]
        slow_warning = loop.call_later(_SLOW_SECONDS, warn, f"waiting for a plan of {key}")
        try:
            async with asyncio.timeout(timeout):
                return [report_of(*await plans.ask(client, obj))]
        except TimeoutError:
            fix = "check that the operator is running, or give a longer --timeout"
            return [report_of(obj, None, f"no plan came in {format_duration(timeout or 0)}; {fix}")]
        except SealaneError as error:
            return [report_of(obj, None, error.message)]
        finally:
            slow_warning.cancel()

    objects = [await plans.find(client, kind, namespace, name) for kind, name in named]
    results = await asyncio.gather(*map(reports, objects))
    return list({report.key: report for each in results for report in each}.values())
