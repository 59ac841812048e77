"""Results as columns of raw values, for data frames and for spreadsheets."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import msgspec
import numpy as np

from faircut.core.files import PathLike, written_whole
from faircut.core.spelling import number_text
from faircut.schema.audit import AuditFindings, Band, GroupSlice, Model, Slice
from faircut.schema.common import Estimate, GroupLabel
from faircut.schema.impact import ImpactFindings, ImpactRow, ImpactTable
from faircut.schema.monitor import MonitorFindings, PeriodSlice
from faircut.schema.optimize import Comparison
from faircut.show.formats import OVERALL, label_name, rules_text

Columns: TypeAlias = dict[str, list[Any]]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# A spreadsheet may also part cells at a semicolon or a tab, which the csv module leaves bare.
_NEEDS_QUOTES = re.compile('[",;\t\r\n]')
_ROWS_AT_ONCE = 50_000
# `adjusted_p_value` already names the pooled p-value that is corrected for the number of pairs.
_ADJUSTED_COLUMNS = {
    "adjusted_impact_ratio": "impact_ratio",
    "adjusted_low": "low",
    "adjusted_high": "high",
    "adjusted_shortfall": "shortfall",
    "adjusted_cmh_p_value": "p_value",
    "adjusted_homogeneity_p_value": "homogeneity_p_value",
    "adjusted_n": "n",
    "adjusted_strata": "strata",
}


def _columns(rows: Iterable[Mapping[str, object]]) -> Columns:
    listed = list(rows)
    names = dict.fromkeys(name for row in listed for name in row)
    return {name: [row.get(name) for row in listed] for name in names}


def _naming(group: GroupLabel | None) -> dict[str, object]:
    # Two fixed columns, so that a user's column can never clash with one of ours.
    return {"by": group and " / ".join(group), "group": label_name(group) if group else OVERALL}


def audit_columns(findings: AuditFindings) -> Columns:
    groups = [
        *findings.groups,
        *(group for column in findings.attributes for group in column.groups),
    ]
    slices = [(None, findings.overall), *((group.group, group) for group in groups)]
    return _columns(
        {**_naming(group), "metric": name, **_estimate_cells(estimate)}
        for group, part in slices
        for name, estimate in _figures(part)
    )


def _estimate_cells(estimate: Estimate) -> dict[str, object]:
    """The two columns of the bounds are there only if some outcomes are blank."""
    cells = msgspec.structs.asdict(estimate)
    bounds = cells.pop("bounds") or ()
    return cells | dict(zip(("least", "most"), bounds, strict=False))


def band_columns(bands: Sequence[Band]) -> Columns:
    return _columns(
        dict.fromkeys(("low", "high", "n", "positive", "negative"))  # These come first.
        | msgspec.structs.asdict(band)
        | {"group": band.group and label_name(band.group)}
        | {"comparator": band.comparator and label_name(band.comparator)}
        for band in bands
    )


def model_columns(models: Sequence[Model], *, intervals: bool) -> Columns:
    ends = {"": "value", "_low": "low", "_high": "high"} if intervals else {"": "value"}

    def row(model: Model) -> dict[str, object]:
        changes = model.differences.items() if intervals else ()
        figures = model.figures | {f"{name}_difference": change for name, change in changes}
        return {
            name + ending: getattr(estimate, field)
            for name, estimate in figures.items()
            for ending, field in ends.items()
        }

    return _columns(map(row, models))


def monitor_columns(findings: MonitorFindings) -> Columns:
    return _columns(
        {"period": period.period, **_naming(group), "metric": name}
        | {field: getattr(estimate, field) for field in ("value", "low", "high", "reason")}
        for period in findings.periods
        for group, figures in [
            (None, [*_figures(period), *_watched_figures(period)]),
            *((part.group, list(_figures(part))) for part in period.groups),
        ]
        for name, estimate in figures
    )


def _watched_figures(period: PeriodSlice) -> Iterator[tuple[str, Estimate]]:
    yield from ((checked.scoped_name, checked) for checked in period.requirements)
    numbers = {"psi": period.psi, "alarms": float(len(period.alarms))}
    numbers |= {f"spent:{column}": total for column, total in period.spent.items()}
    for name, number in numbers.items():
        if number is not None:
            yield name, Estimate(value=number, low=None, high=None)


def _figures(part: Slice) -> Iterator[tuple[str, Estimate]]:
    for name in ("n", "selected", "tp", "fp", "fn", "tn"):
        if (people := getattr(part, name)) is not None:
            yield name, Estimate(value=float(people), low=None, high=None)
    yield from part.metrics.items()
    if isinstance(part, GroupSlice) and part.linear:
        for name, fit in part.linear.metrics.items():
            why = "outside 0 to 1, so it is no rate" if fit.out_of_range else fit.reason
            yield (
                f"linear_{name}",
                Estimate(value=fit.value, low=fit.low, high=fit.high, reason=why),
            )
    if part.profit is not None:
        yield "profit", part.profit


def comparison_columns(comparison: Comparison) -> Columns:
    kept = ("criterion", "limit", "strategy", "status", "profit", "bound", "share_of_best", "price")
    return _columns(
        {
            **{name: getattr(row, name) for name in kept},
            **({"scope": row.scope} if row.scope else {}),
            "thresholds": rules_text(row.groups, row.threshold) or None,
            "selection_rate": row.selection_rate,
            **row.gaps,
        }
        for row in comparison.policies
    )


def price_curve_columns(comparison: Comparison) -> Columns:
    return _columns(
        {"criterion": curve.criterion, "strategy": curve.strategy, **msgspec.structs.asdict(point)}
        | ({"scope": curve.scope} if curve.scope else {})
        for curve in comparison.curves
        for point in curve.points
    )


def impact_columns(findings: ImpactFindings) -> Columns:
    """A column that only some options fill is there only with them."""
    columns = _columns(
        _impact_line(table, row, adjusted=findings.given is not None)
        for table in findings.tables
        for row in table.rows
    )
    return {
        name: values
        for name, values in columns.items()
        if name not in ("tier", "favourable_rate", "smd") or values.count(None) < len(values)
    }


def _impact_line(table: ImpactTable, row: ImpactRow, *, adjusted: bool) -> dict[str, object]:
    figures = msgspec.structs.asdict(row)
    line = {"by": None, **figures, **_naming(row.group), "unknown": table.unknown}
    del line["adjusted"], line["linear"], line["effective_n"]
    line |= {"tier": table.tier, "comparator": table.comparator and label_name(table.comparator)}
    if table.stage is not None:
        line |= {"from": table.start, "stage": table.stage}
    for name, key in _ADJUSTED_COLUMNS.items() if adjusted else ():
        line[name] = getattr(row.adjusted, key, None)
    if row.linear:
        line |= {f"linear_{key}": getattr(row.linear, key) for key in row.linear.__struct_fields__}
        line["linear_comparator"] = table.linear_comparator and label_name(table.linear_comparator)
    return line


def write_csv(columns: Mapping[str, Any], path: PathLike, inputs: Sequence[PathLike]) -> None:
    """Spreadsheets read it as UTF-8, and take none of its text for a formula."""
    length = max(map(len, columns.values()), default=0)
    with (
        written_whole(path, inputs) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        if any(not str(name).isascii() for name in _texts(columns)):
            file.write("\ufeff")
        file.write(_line(columns))
        for start in range(0, length, _ROWS_AT_ONCE):
            parts = (values[start : start + _ROWS_AT_ONCE] for values in columns.values())
            lists = (part.tolist() if isinstance(part, np.ndarray) else part for part in parts)
            file.writelines(map(_line, zip(*lists, strict=True)))


def _texts(columns: Mapping[str, Any]) -> Iterator[object]:
    for values in columns.values():
        if not (isinstance(values, np.ndarray) and values.dtype.kind in "biuf"):
            yield from set(values)


def _line(values: Iterable[object]) -> str:
    return ",".join(map(_cell, values)) + "\r\n"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else number_text(value)
    if isinstance(value, bool):
        return str(value).lower()
    text = "" if value is None else str(value)
    if isinstance(value, str) and text.startswith(_FORMULA_STARTS):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
