"""The explorer's section: what its template and its script are given."""

import math
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from faircut.core import limits
from faircut.core.limits import exact
from faircut.core.messages import Message
from faircut.core.money import RIGHT_DECISIONS
from faircut.core.rates import RATES, Cells, lacks_among
from faircut.core.requirements import Criterion, named_criteria
from faircut.core.spelling import number_text
from faircut.options.goal import Goal
from faircut.schema.audit import AuditFindings
from faircut.schema.optimize import Comparison
from faircut.schema.report_data import ComparedPieces, Explorer, Limit, Preset, ReportData, Track
from faircut.show.charts.catalogue import histogram
from faircut.show.charts.plots import Palette, palette_of
from faircut.show.document import Section, ThresholdExplorer
from faircut.show.formats import (
    STRATEGY_TITLES,
    amount,
    as_written,
    capital,
    clipped,
    count,
    counted,
    criterion_heading,
    criterion_title,
    disparity_text,
    level,
    limit_text,
    listed,
    outcome_names,
    scoped_title,
    shown_aim,
    threshold_text,
)
from faircut.show.views.parts.groups import by_name, share_of_people

_ROLES = {"audited": "As audited", "fallback": "The policy's fallback"}
_VERDICTS = {"pass": "met", "fail": "broken", "inconclusive": "open"}
_WHY_UNCHECKED = {
    "figure": "this page can work it out only for the presets",
    "blanks": "this page allows for the blank outcomes only in the presets",
    "size": "it compares so many groups that only the presets are checked",
    "membership": "this page has the groups of a membership only for the presets",
}


def explorer_section(
    report: ReportData, findings: AuditFindings, own: str = "Recommended"
) -> Section:
    """`own` is what the report calls a policy that it has found."""
    blocks = []
    if report.explorer and report.presets:
        content = _template_data(report, report.explorer, palette_of(findings), own)
        blocks.append(ThresholdExplorer(content))
    return Section(blocks, anchor="explorer", link="Explorer", title="Try other thresholds")


def _template_data(
    report: ReportData, explorer: Explorer, palette: Palette, own: str
) -> dict[str, Any]:
    layout, goal = report.layout, report.goal
    kinds = [part.kind for part in explorer.parts]
    compared, among = _compared(explorer)
    criteria = {
        name: criterion
        for name, criterion in named_criteria(goal.adverse).items()
        if compared and (layout.label or not RATES[criterion.metrics[0]].needs_outcomes)
    }
    rates = ["selection_rate", "tpr", "fpr", "ppv"] if layout.label else ["selection_rate"]
    terms = (goal.money or RIGHT_DECISIONS).terms
    return {
        "rows": _slider_rows(report, explorer, palette),
        "outcomes": outcome_names(layout) if layout.label else None,
        "blanks": bool(explorer.overall.blanks),
        "legal_warning": report.legal_warning,
        "by_group": "group" in kinds and "smaller groups" not in kinds and not layout.membership,
        "by_segment": "per-segment" in report.policies,
        "groups_shown": kinds.count("group") if "smaller groups" in kinds else None,
        "criteria": {name: criterion_heading(name) for name in criteria},
        "among": among if criteria else "",
        "assumed": goal.assume is not None,
        "has_requirements": bool(explorer.limits),
        "has_best": report.has_best,
        "ruled": bool(layout.fixed),
        "membership": [clipped(name, 40) for name in layout.membership],
        "ranked": "score" if goal.rank_by == "score" else f"expected {goal.rank_by}",
        "rates": {name: RATES[name].title for name in rates},
        "guarantee": goal.guarantee and level(goal.guarantee),
        "presets": [
            {"position": position, "row": _row(preset), **_labels(preset, report, own)}
            for position, preset in enumerate(report.presets)
        ],
        "omitted": [*report.omitted, *_unmet(report.comparison)],
        "payoffs": {
            cell: {"fixed": number_text(amounts.get(None, 0)), "columns": _from_columns(amounts)}
            for cell, amounts in zip(Cells._fields, terms, strict=True)
        },
        "data": _script_data(report, explorer, rates, criteria)
        | {"compared": list(map(vars, compared))},
    }


def _slider_rows(report: ReportData, explorer: Explorer, palette: Palette) -> list[dict[str, Any]]:
    """There is a row for everybody, for each segment and for each group."""
    groups = explorer.parts if explorer.group_columns else []
    tracks = {"single": [explorer.overall], "per-segment": explorer.segments, "per-group": groups}
    return [
        {
            "mode": mode,
            "position": position,
            "people": count(track.people),
            "exempt": track.exempt,
            "histogram": histogram(track, explorer, report, palette),
        }
        for mode, of_mode in tracks.items()
        for position, track in enumerate(of_mode)
    ]


def _script_data(
    report: ReportData, explorer: Explorer, rates: list[str], criteria: dict[str, Criterion]
) -> dict[str, Any]:
    """The page's script works out every figure from these as a slider moves."""
    goal = report.goal
    limits = [*map(_requirement_limit, explorer.limits), *_portfolio_limits(goal, explorer)]
    judged = [metric for limit in limits for metric in limit.get("metrics", ())]
    judged += [metric for criterion in criteria.values() for metric in criterion.metrics]
    return {
        "reverse": goal.reverse,
        "money": goal.money is not None,
        "guarantee": goal.guarantee,
        "edges": explorer.edges,
        "shared": explorer.overall.thresholds,
        "hasEveryScore": explorer.has_every_score,
        "units": {
            "per-group": [_unit(part) | {"stops": part.thresholds} for part in explorer.parts],
            "per-segment": list(map(_unit, explorer.segments)),
        },
        "pieces": [_without_points(vars(piece)) for piece in explorer.pieces],
        "presets": [
            msgspec.to_builtins(vars(preset) | {"checks": _preset_checks(preset)})
            for preset in report.presets
        ],
        "rates": {name: _rate(name, explorer) for name in [*rates, *judged]},
        "criteria": {name: _criterion_data(found) for name, found in criteria.items()},
        "limits": limits,
        "policies": report.policies,
    }


def _compared(explorer: Explorer) -> tuple[list[ComparedPieces], str]:
    """The groups that the usual gaps compare, and a sentence unless those are simply all."""
    if len(explorer.group_columns) > 1:
        names = [limit.requirement.column or "their intersections" for limit in explorer.followed]
        if names == ["their intersections"]:
            names = [f"the intersections of {by_name(explorer.group_columns)}"]
        against = any(limit.requirement.reference for limit in explorer.followed)
        return [groups for limit in explorer.followed for groups in limit.compared], (
            f"Each gap and ratio is the worst by {' or by '.join(map(clipped, names))}"
            f"{', against the reference' if against else ''}."
        )
    if sum(part.kind == "group" for part in explorer.parts) < 2:
        return [], ""
    parts = {
        at: part
        for at, part in enumerate(explorer.parts)
        if part.kind == "group" and not part.exempt
    }
    pieces = [
        [at for at, piece in enumerate(explorer.pieces) if piece.part == part] for part in parts
    ]
    people = share_of_people(sum(part.people for part in parts.values()), explorer.overall.people)
    groups = f"{counted(len(parts), 'group')} by {by_name(explorer.group_columns)}"
    covered = f"These gaps cover {groups}, with {people}."
    return [ComparedPieces(pieces, None)], covered if len(parts) < len(explorer.parts) else ""


def _unit(track: Track) -> dict[str, Any]:
    """A group or a segment. People who have none get the policy's fallback."""
    return {"label": track.group, "isFallback": track.kind in ("unknown", "blank segment")}


def _without_points(sums: Any) -> Any:
    """Whole numbers are written without ".0", which keeps the page small."""
    if isinstance(sums, dict):
        return {name: _without_points(values) for name, values in sums.items()}
    if isinstance(sums, list):
        return list(map(_without_points, sums))
    return int(sums) if isinstance(sums, float) and sums.is_integer() and abs(sums) < 1e15 else sums


def _rate(name: str, explorer: Explorer) -> dict[str, Any]:
    """A rate is the mean of its terms."""
    terms = ("tpr", "tnr") if name == "balanced_accuracy" else (name,)
    rate = RATES[name]
    lacks = lacks_among(
        rate.lacks, known_only=rate.needs_outcomes and bool(explorer.overall.blanks)
    )
    return {"terms": list(map(_weights, terms)), "lacks": lacks}


def _weights(name: str) -> dict[str, list[int]]:
    """A rate's numerator and denominator as weights on the cells, so it is defined once.

    The four cells are followed by the selected and the other people whose outcome is blank.
    """
    tp, fp, fn, tn, selected, others = np.eye(6, dtype=int)
    if not RATES[name].needs_outcomes:
        fp, tn = fp + selected, tn + others
    top, bottom = RATES[name].parts(Cells(tp, fp, fn, tn))
    return {"top": top.tolist(), "bottom": bottom.tolist()}


def _unmet(comparison: Comparison | None) -> list[str]:
    """Why presets are missing, with each reason given once."""
    by_reason: dict[str, list[str]] = {}
    for row in comparison.policies if comparison else ():
        if row.criterion and row.reason:
            name = f"{criterion_title(row.criterion)} ({STRATEGY_TITLES[row.strategy].lower()})"
            by_reason.setdefault(row.reason, []).append(name)
    return [
        Message("No preset for {criteria}. {reason}", criteria=listed(names), reason=reason)
        for reason, names in by_reason.items()
    ]


def _row(preset: Preset) -> str:
    return preset.strategy if preset.role == "computed" else "own"


def _labels(preset: Preset, report: ReportData, own: str) -> dict[str, str]:
    unproven = "" if preset.proven else "; not proven the best"
    if preset.criterion and preset.limit is not None:
        title = capital(scoped_title(as_written(preset.criterion, report.goal), preset.scope))
        return {"title": title, "remark": limit_text(preset.criterion, preset.limit) + unproven}
    if preset.role == "computed":
        best = {"money": "Most profit", "cost": "Least cost", "f1": "Best F1 score"}.get(
            shown_aim(report.goal), "Most accurate"
        )
        kept = ["the capacity"] if report.goal.capacity is not None else []
        kept += ["the budget"] if report.goal.budget else []
        remark = f"within {listed(kept)} only" if kept else "no requirement"
        return {"title": best if preset.proven else f"{best} found", "remark": remark + unproven}
    single = f"threshold {threshold_text(preset.threshold)}"
    remark = single if preset.strategy == "single" else f"{preset.strategy} policy"
    return {"title": _ROLES.get(preset.role, own), "remark": remark}


def _from_columns(amounts: dict[str | None, float]) -> str:
    return " ".join(
        f"{'minus' if factor < 0 else 'plus'} {number_text(abs(factor))} times {clipped(column)}"
        for column, factor in amounts.items()
        if column is not None
    )


def _criterion_data(criterion: Criterion) -> dict[str, Any]:
    return {
        "name": criterion.name,
        "kind": criterion.kind,
        "metrics": [metric for metric in criterion.metrics if metric in RATES],
        "oneSided": criterion.one_sided,
    }


def _requirement_limit(limit: Limit) -> dict[str, Any]:
    asked = limit.requirement
    name, fraction = asked.criterion.name, exact(asked.limit)
    title = scoped_title(asked.criterion.written or name, asked.column or asked.scope)
    if asked.reference:
        title += f' against "{clipped(" / ".join(asked.reference), 40)}"'
    return {
        **_criterion_data(asked.criterion),
        "title": capital(title),
        "wanted": limit_text(name, asked.limit),
        "limit": asked.limit,
        "tolerance": limits.Limit(asked.criterion.kind, asked.limit).tolerance,
        # These are text, since a number in JavaScript cannot hold every integer.
        "fraction": [str(fraction.numerator), str(fraction.denominator)],
        "compared": [vars(groups) for groups in limit.compared],
        "bounded": limit.bounded,
        "incomplete": limit.incomplete,
        "unchecked": limit.unchecked and _WHY_UNCHECKED[limit.unchecked],
    }


def _preset_checks(preset: Preset) -> dict[int, dict[str, Any]]:
    return {
        at: {
            "verdict": _VERDICTS[check.verdict_for(observed=True)],
            "value": check.value,
            "text": disparity_text(check),
        }
        for at, check in preset.checks.items()
    }


def _portfolio_limits(goal: Goal, explorer: Explorer) -> Iterator[dict[str, Any]]:
    if (capacity := goal.capacity) is not None:
        places = limits.Limit.capacity(capacity, explorer.overall.people)
        most = math.floor(places.bound) if explorer.overall.people.is_integer() else places.bound
        share = "" if capacity > 1 else f" ({level(capacity)})"
        yield {
            "kind": "capacity",
            "title": "Capacity",
            "wanted": f"at most {count(most)} people{share}",
            "limit": places.bound,
            "tolerance": places.tolerance,
        }
    for column, most in goal.budget:
        known = column in explorer.budgets
        yield {
            "kind": "budget",
            "title": f"Budget of {clipped(column, 40)}",
            "wanted": f"at most {amount(most)}",
            "limit": most,
            "tolerance": limits.Limit.budget(most).tolerance,
            "position": explorer.budgets.index(column) if known else None,
            "unchecked": None if known else "the data lack some of its amounts",
        }
