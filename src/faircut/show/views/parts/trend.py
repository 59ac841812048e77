"""What a result becomes if the refused are worse than the trend of the known outcomes."""

from collections.abc import Iterable, Iterator, Sequence

from faircut.schema.optimize import Aim, Sensitivity
from faircut.show.formats import achieved, count, listed


def sensitivity_sentences(rows: Sequence[Sensitivity], aim: Aim, policy: str) -> Iterator[str]:
    """These follow the sentence on blank outcomes. `policy` names the one that the rows follow."""

    def figures(profits: Iterable[float | None]) -> list[str]:
        return [achieved(profit, aim) for profit in profits if profit is not None]

    if not rows:
        return
    today = figures(row.today_profit for row in rows)
    if not rows[0].selected_blanks and len(set(today)) < 2:
        yield f"{policy} selects none of them."
        return
    alike, twice, four = figures(row.chosen_profit for row in rows)
    text = (
        f"{policy} selects {count(rows[0].selected_blanks)} whose outcome is assumed. It gives "
        f"{alike} if the refused are like others with their score, {twice} if they have "
        f"twice the odds of the bad outcome, and {four} if four times."
    )
    if today:
        text += f" Today's policy gives {today[0] if len(set(today)) == 1 else listed(today)}."
    yield text
