"""What was counted, with which options, and how."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from faircut.core.counts.layout import Filtered, Joined, Layout
from faircut.core.messages import Note
from faircut.schema.common import Rows
from faircut.schema.report_data import Provenance
from faircut.show.document import (
    REPEATED,
    Block,
    Bullets,
    Deferred,
    Facts,
    Grid,
    Paragraph,
    Section,
)
from faircut.show.formats import count, counted, level, listed, people_text

_LINE = 90  # So many characters of a command fit across a printed page.


def who_was_counted(rows: Rows, group_columns: int = 1) -> str:
    """With a count column, a row may stand for thousands, so people are named."""
    text, dropped = f"{counted(rows.used, 'row')} used", count(rows.dropped)
    if people := rows.people:
        text = f"{people_text(people.used)} in {counted(rows.used, 'row')}"
        dropped = (
            counted(rows.dropped, "row") if people.dropped is None else people_text(people.dropped)
        )
        if rows.repeated:
            text = f"{count(people.used)} counted in {counted(rows.used, 'row')}"
    if unknown := (people or rows).unknown_group:
        whose = "unknown in some group column" if group_columns > 1 else "of unknown group"
        text += f", {count(unknown)} of them {whose}"
    text += f"; {dropped} dropped" if rows.dropped else ""
    return "; ".join([text, *how_chosen(rows.where, rows.join)])


def how_chosen(where: Filtered | None, join: Joined | None) -> Iterator[str]:
    if where:
        blank = f", {count(where.blank)} of them for a blank" if where.blank else ""
        left_out = counted(where.failed + where.blank, "row")
        yield f"only where {where.condition}, which leaves out {left_out}{blank}"
    if join:
        unused = f", which has {count(join.unused)} more" if join.unused else ""
        rows = counted(join.matched + join.unmatched, "row")
        yield f"{count(join.matched)} of {rows} matched in the joined table{unused}"


def about_data(rows: Rows, layout: Layout | None, *, adverse: bool) -> list[str]:
    phrases = [who_was_counted(rows, len(layout.group) if layout else 1)]
    if rows.repeated:
        whose = f"are of {people_text(rows.ids)}" if rows.ids else "may repeat people"
        phrases.append(
            Note(REPEATED, "the rows {whose}, which the intervals allow for", whose=whose)
        )
    elif not rows.people:
        phrases.append("each row is taken as one person")
    if layout:
        columns = {
            "groups": listed(list(layout.group), len(layout.group)),
            "outcome": layout.label,
            "score": layout.score,
            "decision": layout.decision,
        }
        phrases += [f"{role}: {name}" for role, name in columns.items() if name]
    return [*phrases, "being selected harms a person"] if adverse else phrases


def method_section(
    provenance: Provenance,
    rows: Rows,
    confidence: float,
    layout: Layout | None,
    own: Sequence[str] = (),
) -> Section:
    """A command that compares no fixed groups says in its `own` sentences how it works."""
    blocks = [Deferred(lambda: _blocks(provenance, rows, confidence, layout, own))]
    return Section(blocks, anchor="method", link="Method", title="Method and provenance")


def _blocks(
    provenance: Provenance, rows: Rows, confidence: float, layout: Layout | None, own: Sequence[str]
) -> Iterator[Block]:
    from importlib.metadata import version  # It is slow to import, and only the page needs it.

    data = {
        "Data": provenance.data_name,
        "Rows read": count(rows.read),
        "Rows used": count(rows.used),
        **({} if own else {"Of those, group unknown": count(rows.unknown_group)}),
        "Rows left out": count(rows.dropped)
        + "".join(f"; {reason}: {many:,}" for reason, many in rows.dropped_by_reason.items()),
        **({"People": who_was_counted(rows)} if rows.people or rows.where or rows.join else {}),
        "Made with": f"faircut {version('faircut')}",
    }
    facts = [Facts("The data", data)]
    if options := {name: _option_text(value) for name, value in provenance.options.items()}:
        facts.append(Facts("The options", options))
    yield Grid(facts, "pair")
    if provenance.command:
        yield Paragraph("The command that remakes this report", "heading")
        yield Paragraph(_in_lines(f"{provenance.command} --html report.html"), "command")
    methods = list(own) or [
        f"Intervals are at the {level(confidence)} level: Wilson's for a rate, and for a gap or a "
        "ratio one built from those that allows for the number of groups compared.",
        "A p-value is the chance of a difference at least this large if the groups were treated "
        "alike.",
        "A rate with nobody to count is undefined, never zero. People of unknown group count in "
        "the figures for everybody, and in no gap or ratio.",
    ]
    if rows.repeated:
        methods.append(
            "A person may have several rows. Each rate counts rows, and its interval and tests "
            "rest on an effective size, from a jackknife over sets of whole people."
        )
    if layout and layout.membership:
        methods.append(
            "Where groups share people, the intervals allow for that. Those of a linear estimate "
            "come from a sandwich variance. None allows for error in the probabilities themselves."
        )
    if layout and layout.label:
        methods.append("The base rate is the share of people with a positive outcome.")
    methods.append("The page holds totals, never rows, and uses no network.")
    methods.append("It says what was measured, and is no legal finding.")
    yield Paragraph("How the figures were made", "heading")
    yield Bullets(methods)


def _in_lines(command: str) -> str:
    """Break a command where a shell allows it, since a page that wrapped it would spoil a copy."""
    lines = [""]
    for word in shlex.split(command):
        # A word too long for a line goes on in the next, with no space between its pieces.
        pieces = [shlex.quote(word[at : at + _LINE // 2]) for at in range(0, len(word), _LINE // 2)]
        if len(shlex.quote(word)) < _LINE:
            pieces = [shlex.quote(word)]
        pieces[-1] += " "
        for piece in pieces:
            if len(lines[-1]) + len(piece) > _LINE:
                lines.append("")
            lines[-1] += piece
    return "\\\n".join(lines).rstrip()


def _option_text(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} = {_option_text(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_option_text, value))
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value)
