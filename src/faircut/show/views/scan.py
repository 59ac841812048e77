"""The view of `scan`."""

from collections.abc import Iterator

from msgspec import structs

from faircut.core.counts.layout import Layout
from faircut.core.rates import METRIC_SYNONYMS
from faircut.schema.report_data import Provenance
from faircut.schema.scan import MOST_LISTED, ScanFindings, Subgroup
from faircut.show.charts.plots import INK, Dot, DotPlot, points_tick, round_axis
from faircut.show.document import (
    Cell,
    Chart,
    Column,
    Document,
    Section,
    Table,
    paragraphs,
)
from faircut.show.formats import (
    capital,
    clipped,
    count,
    counted,
    interval,
    level,
    metric_title,
    people_text,
    percent,
    points,
    signed,
)
from faircut.show.views.parts import method
from faircut.show.views.parts.caveats import warnings_among
from faircut.show.views.parts.policies import defining, meaning_of_selected

_METHODS = (
    "Each subgroup is set against everybody else. The interval of the gap is Newcombe's, from "
    "near-exact bounds that Bonferroni's rule widens for the number of subgroups searched.",
    "A blank in a group column is a value like any other.",
)


def scan_view(found: ScanFindings, layout: Layout, provenance: Provenance) -> Document:
    if (asked := provenance.options.get("metric")) in METRIC_SYNONYMS:
        found = structs.replace(found, metric=asked)  # The user's own word comes back.
    listed = found.subgroups
    gaps = [
        Cell(signed(points(row.difference.value)), interval=interval(row.difference, points))
        for row in listed
    ]
    columns = [
        Column("Subgroup", list(map(subgroup_name, listed)), text=True),
        Column("People", [count(row.n) for row in listed]),
        Column(
            capital(metric_title(found.metric)),
            [percent(row.value) for row in listed],
            short="Rate",
        ),
        Column("The rest", [percent(row.rest) for row in listed], short="Rest"),
        Column("Gap in points", gaps),
    ]
    legend = [
        f"The {level(found.confidence)} intervals hold for all the searched subgroups at once. "
        "The list is in order of the gap that is sure, and leaves out a subgroup that the listed "
        f"ones explain.{' It stops at ten.' if len(listed) == MOST_LISTED else ''}"
    ]
    blocks = [Table("Subgroups that do worse than the rest", columns, legend)]
    return Document(
        kind="Subgroup scan",
        data_name=provenance.data_name,
        about=method.about_data(found.rows, layout, adverse=found.adverse),
        confidence=found.confidence,
        headline=[*paragraphs(*_headline(found, layout)), *warnings_among(found.notes)],
        picture=[Chart(gap_plot(found))] if listed else [],
        sections=[
            Section(blocks, anchor="subgroups", link="Subgroups", title="Who does worse"),
            method.method_section(provenance, found.rows, found.confidence, None, _METHODS),
        ],
        notes=found.notes,
    )


def subgroup_name(subgroup: Subgroup) -> str:
    return ", ".join(
        f"{clipped(column, 40)} " + ("is blank" if value is None else f"= {clipped(value, 40)}")
        for column, value in subgroup.group.items()
    )


def _basis(subgroup: Subgroup) -> str:
    return f"{count(subgroup.cases)} of {count(subgroup.among)}"


def _headline(found: ScanFindings, layout: Layout) -> Iterator[str]:
    side, title = "higher" if found.higher_is_worse else "lower", metric_title(found.metric)
    first = (
        f"None found: no subgroup has a clearly {side} {metric_title(found.metric)} than the rest."
    )
    second = f"For everybody it is {percent(found.overall)}. " + (
        "These data are too few to show any gap in a subgroup of a tenth of the people."
        if found.could_miss is None
        else f"In a subgroup of a tenth of the people, a gap of up to {points(found.could_miss)} "
        "points could have been missed, and in a smaller subgroup a larger one."
    )
    for worst in found.subgroups[:1]:
        basis = "" if worst.among == worst.n else f" ({_basis(worst)})"
        first = (
            f'Found: for the {people_text(worst.n)} with "{subgroup_name(worst)}", the '
            f"{title} is {percent(worst.value)}{basis}, against {percent(worst.rest)} "
            "for everybody else."
        )
        second = "That is more than chance explains, even in a search of this size."
    meaning = meaning_of_selected(layout, found.threshold, found.reverse)
    yield defining(first, meaning, found.adverse)
    yield (
        f"{second} The search covered {counted(found.searched, 'subgroup')} of at least "
        f"{people_text(found.min_group_size)}, each defined by up to "
        f"{counted(found.depth, 'column')}."
    )


def gap_plot(found: ScanFindings) -> DotPlot:
    dots = [
        Dot(
            subgroup_name(row),
            INK,
            row.difference,
            signed(points(row.difference.value)),
            _basis(row),
            uncertain=False,
        )
        for row in found.subgroups
    ]
    ends = [end or 0 for dot in dots for end in (dot.estimate.low, dot.estimate.high, 0)]
    title = f"Gap in the {metric_title(found.metric)}, in points"
    return DotPlot(round_axis(title, ends, points_tick), dots, (0, "the rest"))
