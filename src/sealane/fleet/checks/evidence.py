"""Keeps a probe's bad result until a decision that has seen it is saved."""

from dataclasses import dataclass

from sealane.fleet.planner.model import CheckResult, Verdict

_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}


@dataclass
class Evidence:
    latest: CheckResult | None = None
    unsaved: CheckResult | None = None
    """The worst result that no saved decision has seen. A later pass must not hide it."""

    @property
    def result(self) -> CheckResult | None:
        """What the next decision must see."""
        return self.unsaved or self.latest

    def record(self, result: CheckResult) -> None:
        changed = not self.latest or self.latest.verdict is not result.verdict
        if changed and _rank(result) > _rank(self.unsaved):
            self.unsaved = result
        self.latest = result

    def mark_saved(self, seen: CheckResult | None) -> bool:
        """Drop the result that a saved decision has seen. Return whether it hid another verdict."""
        if not seen or seen is not self.unsaved:
            return False
        hid = self.latest is not None and self.latest.verdict is not seen.verdict
        self.unsaved = self.latest if hid and _rank(self.latest) else None
        return hid


def _rank(result: CheckResult | None) -> int:
    return _RANKS[result.verdict] if result else 0
