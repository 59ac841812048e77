"""Find the header among the first rows of a text file or a sheet."""

from collections.abc import Iterable, Sequence

from faircut.core.errors import InputError
from faircut.core.spelling import plain_name
from faircut.read.columns import count_matches
from faircut.values.cells import shorten
from faircut.values.numbers import number_or_none


def best_header(candidates: Iterable[tuple[int, list[str]]], wanted: Sequence[str]) -> int | None:
    """Pick the first (line, cells) that holds the wanted columns, or else the likeliest one."""
    ranks = {}
    for at, (line, cells) in enumerate(candidates):
        found, filled = count_matches(cells, wanted), len(_filled(cells))
        if filled:
            ranks[at] = (found, -line, filled) if found == len(wanted) else (found, filled, -line)
    return max(ranks, key=ranks.__getitem__, default=None)


def numbered_header(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def check_header(
    head: Sequence[tuple[int, list[str]]], line: int, wanted: Sequence[str], place: str
) -> None:
    """Refuse the header on this line if it, or the row above it, looks like the rows below."""
    rows = [(number, list(map(plain_name, cells))) for number, cells in head if _filled(cells)]
    header = dict(rows)[line]
    if not wanted or count_matches(header, wanted) < len(wanted):
        return
    named = [header.index(plain_name(name)) for name in wanted]
    above = [cells for number, cells in rows if number < line]
    below = [cells for number, cells in rows if number > line and cells != header]

    def column(at: int) -> list[str]:
        return [cells[at] for cells in below if at < len(cells)]

    def is_data(cells: list[str], positions: Iterable[int]) -> bool:
        return all(
            cells[at] in column(at) or (_is_number(cells[at]) and any(map(_is_number, column(at))))
            for at in positions
        )

    filled = _filled(header)
    data_above = above and set(_filled(above[-1])) >= set(filled) and is_data(above[-1], named)
    # A column may be named after one of its values, so a name in words needs more evidence.
    in_numbers = all(_is_number(header[at]) for at in named)
    recurs = all(header[at] in column(at) for at in named)
    if data_above or (recurs and (in_numbers or is_data(header, filled))):
        raise InputError(
            "{place}: {row!r} holds the columns that you named, but {fault} a row of data. If the "
            "table has no header, pass --no-header=True and name the columns 1, 2, 3 and so on. "
            "If this is the header, {remedy}.",
            place=place,
            row=shorten(",".join(dict(head)[line])),
            fault="comes after" if data_above else "looks like",
            remedy="move it to the top" if data_above else "give its columns other names",
        )


def _filled(cells: Sequence[str]) -> list[int]:
    return [at for at, cell in enumerate(cells) if cell.strip()]


def _is_number(text: str) -> bool:
    return number_or_none(text) is not None
