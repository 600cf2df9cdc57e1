"""What a run did and what it found, on the real clock."""

import time
from collections import Counter, defaultdict
from pathlib import Path


class Journal:
    def __init__(self, file: Path) -> None:
        self._file, self._began = file, time.time()
        self.timeline: list[str] = []
        """The faults alone. The file has the commits too."""
        self.struck: Counter[str] = Counter()
        self.unmet: defaultdict[str, list[str]] = defaultdict(list)
        """What was found wrong, by the name of the check."""

    @property
    def elapsed(self) -> float:
        return time.time() - self._began

    def note(self, text: str) -> str:
        line = f"{time.strftime('%H:%M:%S', time.gmtime())} {self.elapsed:6.1f}s  {text}"
        with self._file.open("a") as file:
            print(line, file=file)
        return line

    def strike(self, fault: str, detail: str = "") -> None:
        self.struck[fault] += 1
        self.timeline.append(self.note(f"{fault} {detail}".strip()))

    def fail(self, check: str, *findings: str) -> None:
        for finding in findings:
            if finding not in self.unmet[check]:
                self.unmet[check].append(finding)
                self.timeline.append(self.note(f"UNMET {check}: {finding[:300]}"))
