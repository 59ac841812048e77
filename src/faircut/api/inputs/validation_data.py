"""The data of `validate`, counted as the fitting data were."""

from dataclasses import replace

from faircut.api.inputs.source import Source, reading_validation_data
from faircut.api.question import check_scale
from faircut.core.counts.tally import Tally
from faircut.decide.assumptions import assumed
from faircut.options.goal import Goal
from faircut.policy.policy import Policy, thresholds_of
from faircut.read.source import can_reread


class Validation:
    """It reads the data at once, so that a fault in them shows before the search."""

    def __init__(self, source: Source, data: object, fitted: Tally, goal: Goal) -> None:
        self._source = replace(source, data=data, layout=fitted.layout)
        self._fitted = fitted
        with reading_validation_data():
            self._tally = self._source.read()
            check_scale(fitted.has_probabilities, self._tally)
            assumed(self._tally, goal)

    def __call__(self, policy: Policy) -> Tally:
        """Binned data are read again, so that the counts are exact at the policy's thresholds."""
        tally = self._tally
        if tally.binned and can_reread(self._source.data):
            tally = self._source.read(exact_at=thresholds_of(policy))
        return replace(tally, sized_by=self._fitted)
