"""The verdict of a result that has requirements, for `audit` and `impact`."""

from faircut.api.results.base import Result
from faircut.core.errors import InputError
from faircut.core.outcome import Outcome, Verdict
from faircut.options.goal import Question
from faircut.schema.audit import AuditFindings
from faircut.schema.impact import ImpactFindings
from faircut.show.views.parts.verdicts import verdict_sentences


class GatedResult(Result):
    _findings: AuditFindings | ImpactFindings
    _question: Question

    def verdict(self, *, observed: bool = False) -> Verdict:
        """The worst verdict among the requirements; with `observed`, intervals are ignored."""
        verdict = self._outcome(observed).verdict
        if verdict is None:
            raise InputError("There is no requirement to judge: pass --require.")
        return verdict

    def assert_requirements(self, observed: bool = False) -> None:
        """Raise AssertionError unless every requirement passes. Inconclusive does not pass."""
        __tracebackhide__ = True  # pytest then points at the caller's line.
        if self.verdict(observed=observed) != "pass":
            sentences = verdict_sentences(self._findings, observed=observed)
            raise AssertionError("\n".join(one.text for one in sentences if one.style != "pass"))

    def _outcome(self, observed: bool = False) -> Outcome:
        observed = observed or self._origin.observed
        return Outcome.of(
            (requirement.name for requirement in self._question.requirements),
            (
                (check.scoped_name, check.verdict_for(observed))
                for check in self._findings.requirements
            ),
        )

    def _content(self) -> object:
        return self._findings
