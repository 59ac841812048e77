"""A document as Markdown, for a pull request or a model card. Users' text stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from faircut.core.messages import for_python
from faircut.show.document import Block, Cell, Container, Detail, Document, Paragraph, Table
from faircut.show.formats import capital, level
from faircut.show.printable import printable

# An underscore inside a word marks nothing, so names such as impact_ratio stay readable.
_MARKUP = re.compile(r"[\\`*\[\]<>|~$&#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
# GitHub makes links of addresses, mentions and references even if escaped, but not in code.
_WORD = re.compile(r"([\w@#](?:[\w@#.+/-]*\w)?)")
_LINKED = re.compile(r"(?i)@\w|#[0-9]|\bgh-[0-9]")
_LIST_START = re.compile(r"^([0-9]*)((?<![0-9])[-+=]|(?<=[0-9])[.)](?= |$))")


def markdown(document: Document) -> str:
    shown = document.at(Detail.SHORT)
    passages = [
        f"## {_inline(shown.kind)}: {_inline(shown.data_name)}",
        *(_paragraph([paragraph.text], bold=not at) for at, paragraph in enumerate(shown.headline)),
        _paragraph(f"{capital(phrase)}." for phrase in shown.about),
        *_passages([*shown.summary, *shown.sections], shown.confidence),
    ]
    if shown.notes:
        passages += ["### Notes", "\n".join(f"- {_paragraph([note])}" for note in shown.notes)]
    return "\n\n".join(filter(None, passages)) + "\n"


def _inline(text: str) -> str:
    pieces = []
    words = filter(None, _WORD.split(printable(for_python(text)).strip()))
    for linked, alike in groupby(words, lambda word: bool(_LINKED.search(word))):
        run = "".join(alike)
        pieces.append(f"`{run}`" if linked else _MARKUP.sub(r"\\\g<0>", run))
    return "".join(pieces)


def _paragraph(sentences: Iterable[str], *, bold: bool = False) -> str:
    text = " ".join(map(_inline, filter(None, sentences)))
    return f"**{text}**" if bold and text else _LIST_START.sub(r"\1\\\2", text)


def _passages(blocks: Sequence[Block], confidence: float) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Container):
            yield from _passages(block.blocks, confidence)
        elif isinstance(block, Table):
            yield from _table(block, confidence)
        elif isinstance(block, Paragraph):
            yield ("### " if block.style == "heading" else "") + _paragraph([block.text])


def _table(table: Table, confidence: float) -> Iterator[str]:
    columns = [column for column in table.columns if column.detail <= Detail.SHORT]
    headings, rules, texts = [], [], []
    for column in columns:
        intervals = column.shows_intervals(Detail.SHORT)
        heading = _inline(column.heading.replace("\n", " "))
        headings.append(f"{heading} ({level(confidence)} interval)" if intervals else heading)
        rules.append(":--" if column.text else "--:")
        texts.append([_cell(cell, intervals) for cell in column.cells])
    if table.title:
        yield f"### {_inline(table.title)}"
    yield "\n".join(
        f"| {' | '.join(row)} |" for row in [headings, rules, *zip(*texts, strict=True)]
    )
    yield _paragraph(table.legend)


def _cell(cell: Cell, with_interval: bool) -> str:
    asides = [cell.interval if with_interval else "", cell.reason]
    pieces = [_inline(cell.text), *(f"({_inline(aside)})" for aside in asides if aside)]
    if cell.badge:
        pieces.append(f"**{_inline(cell.badge.text)}**")
    return " ".join(filter(None, pieces))
