"""The result of `challenge`."""

from collections.abc import Iterator

from faircut.api.provenance import Origin
from faircut.api.results.base import Charts, Result
from faircut.core.counts.layout import Layout
from faircut.core.messages import for_python
from faircut.options.goal import Goal
from faircut.policy.policy import Policy
from faircut.schema.challenge import ChallengeFindings, Outcome
from faircut.schema.common import to_json
from faircut.show.document import Document
from faircut.show.tables import Columns
from faircut.show.views.challenge import candidate_columns, challenge_charts, challenge_view


class ChallengeResult(Result):
    """What `faircut.challenge` found. Its main table has one row for each candidate."""

    def __init__(
        self,
        findings: ChallengeFindings,
        policy: Policy | None,
        today: Policy | None,
        goal: Goal,
        layout: Layout,
        origin: Origin,
    ) -> None:
        self._findings, self._policy, self._today = findings, policy, today
        self._goal, self._layout, self._origin = goal, layout, origin

    @property
    def finding(self) -> Outcome:
        """`found`, `not_found` or `inconclusive`."""
        return self._findings.finding

    @property
    def recommended(self) -> str | None:
        """The name of the recommended candidate, if there is one."""
        return self._findings.recommended

    @property
    def policy(self) -> Policy | None:
        """The recommended policy, if there is one."""
        return self._policy

    @property
    def notes(self) -> list[str]:
        """Warnings about the search, such as that time ran out. Read them."""
        return [for_python(note) for note in self._findings.notes]

    def _content(self) -> object:
        policy = self._policy.to_dict() if self._policy else None
        return {**to_json(self._findings), "policy": policy}

    def _columns(self) -> Columns:
        return candidate_columns(self._findings)

    def _document(self) -> Document:
        policies, provenance = (self._policy, self._today), self._origin.provenance
        return challenge_view(self._findings, *policies, self._goal, self._layout, provenance)

    def _charts(self) -> Iterator[Charts]:
        yield challenge_charts(self._findings)
