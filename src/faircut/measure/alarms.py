"""Look at a figure after every period, without multiplying false alarms.

Each look tests the last 1, 2, 4... periods pooled. A short window catches a large change at once,
and a long one catches a small change in time. The error rate is divided over all those tests.
A window is a range of positions among the periods that have people.
"""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from faircut.schema.monitor import Alarm, Watched

LOOKS = 36  # The error rate holds for any run of this many periods.
WINDOWS = (1, 2, 4, 8, 16, 32)


def error_rate_of_one_test(confidence: float, watched: int) -> float:
    """Return the share of the error rate that each test of each watched figure may spend."""
    return (1 - confidence) / (LOOKS * len(WINDOWS) * max(watched, 1))


def windows(latest: int, earliest: int = 0) -> list[range]:
    """Return the windows that end with the latest period, shortest first."""
    starts = (max(latest + 1 - length, earliest) for length in WINDOWS)
    return [range(start, latest + 1) for start in dict.fromkeys(starts) if start <= latest]


def alone(period: int) -> range:
    return range(period, period + 1)


class Raised(NamedTuple):
    window: range
    alarm: Alarm


class Watch(ABC):
    """One watched figure."""

    watched: Watched
    earliest = 0  # No window reaches back before this period.

    @abstractmethod
    def test(self, window: range) -> Alarm | None:
        """Return an alarm if these periods, pooled, are clear evidence of a problem."""

    @abstractmethod
    def recovered(self, recent: range, raised: Raised) -> bool:
        """Say whether the recent periods show that what raised an alarm has ended."""

    def lacks_outcomes(self, recent: range, raised: Raised) -> bool:
        """Say whether the recent periods have fewer outcomes than those that raised an alarm."""
        return False

    def why_not_judged(self, period: int) -> str | None:
        """Say why the absence of an alarm means nothing in a period, if that is so."""
        return None

    def unproven(self, period: int) -> float | None:
        """Return a period's own figure if it is past the mark, though it may raise no alarm."""
        return None

    def alarm(self, value: float, **evidence: Any) -> Alarm:
        """`follow` fills in the periods."""
        kind, name, limit = self.watched.kind, self.watched.name, self.watched.limit
        return Alarm(
            kind=kind, name=name, since="", periods=[], value=value, limit=limit, **evidence
        )

    def follow(self, names: Sequence[str], partial: Container[int] = ()) -> list[Alarm | None]:
        """Return the alarm that stands in each period. None depends on a later period.

        The `partial` periods lack some of their rows. Rows and outcomes that are still to come
        must not end an alarm by their absence.
        """
        alarms: list[Alarm | None] = []
        standing: Raised | None = None
        for latest, name in enumerate(names):
            if raised := self._raised(latest):
                since = standing.alarm.since if standing else name
                periods = [names[period] for period in raised.window]
                standing = Raised(
                    raised.window, replace(raised.alarm, since=since, periods=periods)
                )
            elif standing:
                late = self.lacks_outcomes(alone(latest), standing)
                if (late or latest in partial) and not self.recovered(alone(latest), standing):
                    waits_for = "outcomes" if late else standing.alarm.waits_for or "rows"
                    standing = Raised(standing.window, replace(standing.alarm, waits_for=waits_for))
                else:
                    standing = None
            alarms.append(standing.alarm if standing else None)
        return alarms

    def _raised(self, latest: int) -> Raised | None:
        """Return the shortest window that raises an alarm, unless its last periods have recovered.

        Without that exception, an alarm could stand for 32 periods after its cause was mended. It
        only removes alarms, so the error rate holds.
        """
        ending = windows(latest, self.earliest)
        for place, window in enumerate(ending):
            if alarm := self.test(window):
                raised = Raised(window, alarm)
                mended = any(self.recovered(recent, raised) for recent in ending[:place])
                return None if mended else raised
        return None
