"""Tables of replacements with which SQL ignores case and accent coding, as `fold` does."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import permutations

from faircut.core.errors import InputError
from faircut.core.spelling import lower_letters

MAX_ACCENTS = 4  # The limit is for one letter, whose accents are tried in every order.
_LAST_LETTER = 0x2FFFF  # No later character has a case or a decomposition.
_decomposed = partial(unicodedata.normalize, "NFD")


def folding_tables(names: Iterable[str]) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """Map capitals to small letters, and then list each accent coding with its NFC form.

    The names are folded already. Applied in this order, the replacements turn every spelling of a
    name into that name. They never change how a text folds, so no other text becomes a name.
    """
    clusters = {cluster for name in names for cluster in _clusters(name)}
    # The longest go first, or a letter with one accent would match part of a letter with two.
    ordered = sorted(clusters, key=lambda cluster: (-len(_decomposed(cluster)), cluster))
    accents = [(coding, cluster) for cluster in ordered for coding in sorted(_codings(cluster))]
    used = {letter for coding, _ in accents for letter in coding}
    capitals = {capital: small for capital, small in _capitals().items() if used.issuperset(small)}
    return capitals, [(coding, cluster) for coding, cluster in accents if coding != cluster]


def _clusters(name: str) -> list[str]:
    """Each letter with the accents that follow it."""
    clusters: list[str] = []
    for character in name:
        if clusters and unicodedata.combining(character):
            clusters[-1] += character
        else:
            clusters.append(character)
    return clusters


def _codings(cluster: str) -> set[str]:
    """Every lower-case text that Unicode holds to be the same as this one."""
    parts = _decomposed(cluster)
    if len(parts) > 1 + MAX_ACCENTS:
        raise InputError(
            "SQL cannot match a name with over {limit} accents on one letter.", limit=MAX_ACCENTS
        )
    orders = {"".join(order) for order in permutations(parts)}
    return {text for order in orders if _decomposed(order) == parts for text in _joinings(order)}


def _joinings(parts: str) -> Iterator[str]:
    """The texts in which any runs of `parts` are replaced by one character that means the same."""
    if not parts:
        yield ""
    for size in range(1, len(parts) + 1):
        heads = _composites().get(parts[:size], []) + [parts[0]] * (size == 1)
        yield from (head + tail for head in heads for tail in _joinings(parts[size:]))


@cache
def _composites() -> dict[str, list[str]]:
    found = defaultdict(list)
    for letter in map(chr, range(_LAST_LETTER + 1)):
        if not unicodedata.is_normalized("NFD", letter) and letter not in _capitals():
            found[_decomposed(letter)].append(letter)
    return dict(found)


@cache
def _capitals() -> dict[str, str]:
    letters = map(chr, range(_LAST_LETTER + 1))
    return {letter: small for letter in letters if (small := lower_letters(letter)) != letter}
