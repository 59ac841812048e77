"""How a command ends. This is the only place that can give an all-clear."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

Verdict: TypeAlias = Literal["pass", "fail", "inconclusive"]

EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3}


@dataclass(frozen=True)
class Outcome:
    """What became of each thing that was asked, by name. With nothing asked there is no verdict."""

    passed: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    unsettled: tuple[str, ...] = ()

    @classmethod
    def of(cls, asked: Iterable[str], judged: Iterable[tuple[str, Verdict]]) -> "Outcome":
        """A thing passes only if it was judged, and every judgement of it is a pass."""
        verdicts: dict[str, set[Verdict]] = {name: set() for name in asked}
        for name, verdict in judged:
            verdicts.setdefault(name, set()).add(verdict)
        passed = tuple(name for name, found in verdicts.items() if found == {"pass"})
        failed = tuple(name for name, found in verdicts.items() if "fail" in found)
        return cls(passed, failed, tuple(name for name in verdicts if name not in passed + failed))

    @property
    def verdict(self) -> Verdict | None:
        if self.failed:
            return "fail"
        if self.unsettled:
            return "inconclusive"
        return "pass" if self.passed else None

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict] if self.verdict else 0
