"""When two spellings name the same group, and what the groups of a binned column are called."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise

# What a spreadsheet leaves in a cell that it could not compute. None of them names a group.
SPREADSHEET_ERRORS = (
    *("#N/A", "#N/D", "#NV", "#DIV/0!", "#NAME?", "#GETTING_DATA", "#NULL!", "#NUM!", "#REF!"),
    *("#VALUE!", "#SPILL!", "#CALC!", "#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!"),
)
_ID_WORDS = frozenset(
    {"id", "code", "key", "no", "nr", "number", "#", "ref", "req", "reqid", "requisition", "job"}
    | {"jobid", "posting", "vacancy", "site", "store", "branch", "office", "location", "dept"}
    | {"department", "school", "county", "tract", "msa", "fips", "zip", "zipcode", "postcode"}
)
_PLAIN_CODES = re.compile(r"[-_/0-9A-Z]*|[-_/0-9a-z]*")  # Folding keeps such names apart.
# A sign at either end, and a mark between digits, may be all that tells two real groups apart.
_EASILY_MISSED = re.compile(
    r"""[\s\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff"'\u2018\u2019]|[.,;:]+$"""
    r"|(?<=[^\W\d])[-_.]+(?=[^\W\d])"
)
_SHORT_CODE = re.compile(r"\d+|(?<![^\W\d_])[^\W\d_]{1,3}(?![^\W\d_])|[<>=+]")
_FINAL_SIGMA, _SIGMA = "\N{GREEK SMALL LETTER FINAL SIGMA}", "\N{GREEK SMALL LETTER SIGMA}"


def fold(text: str) -> str:
    """The form in which spellings that differ by case, outer spaces or accent coding agree.

    So do `7` and `7.0`, which is how a code is saved from a column of floats.
    """
    text = text.strip()
    folded = text.lower() if text.isascii() else unicodedata.normalize("NFC", lower_letters(text))
    return folded[:-2] if folded.endswith(".0") and is_whole_code(folded[:-2]) else folded


def is_whole_code(text: str) -> bool:
    return re.fullmatch(r"0|-?[1-9][0-9]*", text) is not None


def lower_letters(text: str) -> str:
    """Lower case in which no letter depends on its neighbours, so SQL can follow it by table."""
    return text.lower().replace(_FINAL_SIGMA, _SIGMA)


@lru_cache(maxsize=256)
def plain_name(name: str) -> str:
    """The form in which column names agree: any case, and any white space between words."""
    return " ".join(fold(name).split())


def unused_name(name: str, taken: Iterable[str]) -> str:
    """Add underscores to the name of a new column until it matches none of the others."""
    names = set(map(plain_name, taken))
    while plain_name(name) in names:
        name += "_"
    return name


def is_named_like_ids(column: str) -> bool:
    """Whether the last word of a column's name, as in `req_id` or `JobCode`, marks it as labels."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#", column)
    return bool(words) and words[-1].lower() in _ID_WORDS


def surely_differ(names: Collection[str]) -> bool:
    """Say quickly that no two distinct names fold alike, as is usual among thousands of strata."""
    letters = "".join(names)
    if _PLAIN_CODES.fullmatch(letters):
        return True
    lines = "\n".join([*map(str.strip, names), ""])
    if not lines.isascii() or lines.count("\n") != len(names):
        return False
    return len(set(lines.lower().replace(".0\n", "\n").split("\n")[:-1])) == len(names)


def commonest_spellings(people: Mapping[str, float]) -> dict[str, str]:
    """Map each spelling to the commonest one of its group; the first in code order on a tie."""
    if surely_differ(people):
        return dict(zip(people, people, strict=True))
    chosen: dict[str, str] = {}
    for spelling in sorted(people, key=lambda text: (-people[text], text)):
        chosen.setdefault(fold(spelling), spelling)
    return {spelling: chosen[fold(spelling)] for spelling in people}


def lookalikes(names: Iterable[str]) -> list[list[str]]:
    """List the sets of groups that differ only in accents, width, spacing or stray punctuation."""
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for name in sorted(names):
        letters = unicodedata.normalize("NFKD", name).casefold()
        alike[_EASILY_MISSED.sub("", letters) or name].setdefault(fold(name), name)
    return [list(spellings.values()) for spellings in alike.values() if len(spellings) > 1]


def is_slip_for(typed: str, held: str) -> bool:
    """Whether one text looks like a misspelling of another. Codes such as `grade B` never do."""
    one, two = fold(typed), fold(held)
    if lookalikes([one, two]) or two.startswith(f"{one} "):
        return True
    if _SHORT_CODE.findall(one) != _SHORT_CODE.findall(two) or abs(len(one) - len(two)) > 1:
        return False
    return min(len(one), len(two)) > 3 and (
        sorted(one) == sorted(two) or SequenceMatcher(None, one, two).ratio() >= 0.8
    )


def number_text(value: float) -> str:
    """The shortest text that reads back as `value`, with no `.0` on a whole number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def bin_names(edges: Sequence[float]) -> list[str]:
    """One name for each range that ascending edges cut; an edge belongs to the range above it."""
    texts = [number_text(edge) for edge in edges]
    between = [f"{low} to under {high}" for low, high in pairwise(texts)]
    return [f"under {texts[0]}", *between, f"{texts[-1]} and over"]


def natural_order(name: str) -> tuple[list[tuple[int, str]], str]:
    """A sort key that puts `2` before `10` and ignores case."""
    pieces = re.split(r"([0-9]+)", fold(name))
    keyed = [
        (len(piece.lstrip("0")), piece.lstrip("0")) if position % 2 else (0, piece)
        for position, piece in enumerate(pieces)
    ]
    return keyed, name
