"""The error rates and the power of a challenge. The full runs are in benchmarks/simulate."""

from itertools import islice

import pytest

from benchmarks.simulate import challengers

pytestmark = pytest.mark.simulation
ON_THE_LIMIT, HEAVY_TAILED, BREAKING = (challengers.LENDERS[at] for at in (1, 4, 6))


@pytest.mark.parametrize("lender", [ON_THE_LIMIT, HEAVY_TAILED], ids=lambda it: it.case)
def test_intervals_cover_and_a_planted_model_is_found(lender):
    for target in challengers.with_planted(lender):
        assert target.run(quick=True).reached, target.measure


@pytest.mark.parametrize("lender", [ON_THE_LIMIT, BREAKING], ids=lambda lender: lender.case)
def test_noisy_copies_of_the_champion_are_not_recommended(lender):
    assert challengers.against_noise(lender, 6).run(quick=True).reached


def test_useless_challengers_do_not_change_the_choice():
    assert sum(islice(challengers.with_useless(BREAKING).happened, 20)) <= 2
