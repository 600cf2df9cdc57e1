"""The verdicts, from what was seen. Each gives its findings, and none if all is well. No I/O."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from chaos.markers import forms

MIB = 1024**2
_LONG_LIFE = 240.0
_FLAT, _LOOSE = 5 * MIB, 64 * MIB


def differences(wanted: Mapping[str, Any], live: Mapping[str, Any]) -> list[str]:
    return [
        f"{name} should be {value!r}, and is {repr(live[name]) if name in live else 'missing'}"
        for name, value in wanted.items()
        if live.get(name) != value
    ]


def strays(wanted: Collection[str], live: Collection[str]) -> list[str]:
    return [f"{name} is left, and is not wanted" for name in live if name not in wanted]


class Identities:
    """No name is used twice in a run. So what is wanted now has been wanted since it was made."""

    def __init__(self) -> None:
        self.known: dict[str, dict[str, str]] = {}

    def see(self, place: str, live: Mapping[str, str], wanted: Collection[str]) -> list[str]:
        """`live` has the id of everything that is in that place now."""
        before, self.known[place] = self.known.get(place, {}), dict(live)
        return [
            f"{name} ({id}) was " + (f"made again as {live[name]}" if name in live else "deleted")
            for name, id in before.items()
            if name in wanted and live.get(name) != id
        ]


class Losses:
    """For objects that must all stay. One that only a finalizer still holds counts as lost."""

    def __init__(self) -> None:
        self._identities = Identities()

    def see(self, kind: str, live: Mapping[str, Mapping[str, Any]]) -> list[str]:
        """`live` has every object of that kind, by name."""
        uids = {name: obj["metadata"]["uid"] for name, obj in live.items()}
        doomed = [name for name, obj in live.items() if "deletionTimestamp" in obj["metadata"]]
        return [
            *self._identities.see(kind, uids, self._identities.known.get(kind, {})),
            *(f"{name} ({uids[name]}) is being deleted" for name in doomed),
        ]


@dataclass
class Passage:
    """When each cluster's child first had each revision, and was first Ready at it."""

    given: dict[tuple[str, str], float] = field(default_factory=dict)
    ready: dict[tuple[str, str], float] = field(default_factory=dict)


def skipped_stages(
    passage: Passage,
    stages: Sequence[Sequence[str]],
    soak: float,
    steps: Sequence[tuple[float, float]],
) -> Iterator[str]:
    """`steps` has the time and size of each step of the clock. One forwards may shorten a soak."""
    for (cluster, revision), given in passage.given.items():
        index = next(n for n, stage in enumerate(stages) if cluster in stage)
        for earlier in (each for stage in stages[:index] for each in stage):
            ready = passage.ready.get((earlier, revision))
            if ready is None or ready > given:
                yield f"{cluster} got {revision} before {earlier} was Ready at it"
                continue
            jumped = sum(size for at, size in steps if size > 0 and ready <= at <= given)
            if (soaked := given - ready + jumped) < soak:
                yield f"{cluster} got {revision} when {earlier} had soaked {soaked:.1f}s of {soak}"


class Secrets:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._forms = {form: name for name, secret in secrets.items() for form in forms(secret)}

    def shown(self, where: str, text: str) -> list[str]:
        return [
            f"{name} shows in {where}: {text[max(at - 120, 0) : at + 60]!r}"
            for form, name in self._forms.items()
            if (at := text.find(form)) >= 0
        ]


@dataclass(frozen=True)
class Memory:
    """Over one life. Its first third is left out, as each engine loads its code on first use."""

    seconds: float
    early: float
    late: float

    @classmethod
    def of(cls, samples: Sequence[tuple[float, int]]) -> "Memory":
        sizes, sixth = [size for _, size in samples], max(len(samples) // 6, 1)
        early = sizes[len(sizes) // 3 :][:sixth]
        return cls(samples[-1][0] - samples[0][0], median(early), median(sizes[-sixth:]))

    @property
    def allowed(self) -> int:
        return _FLAT if self.seconds >= _LONG_LIFE else _LOOSE

    def growth(self) -> list[str]:
        return [str(self)] if self.late - self.early > self.allowed else []

    def __str__(self) -> str:
        return (
            f"{self.early / MIB:.1f} MiB, then {self.late / MIB:.1f} MiB, in a last life of "
            f"{self.seconds:.0f} s (it may grow by {self.allowed // MIB} MiB)"
        )
