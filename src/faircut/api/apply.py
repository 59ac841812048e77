"""faircut.apply."""

from collections.abc import Sequence
from typing import Any

from faircut.api.policies import pair_columns, under_policy
from faircut.api.source import Data, check_missing, column_name, column_names, read_options
from faircut.applying.files import apply_to_files
from faircut.applying.frames import apply_to_table, write_table
from faircut.applying.request import Request
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.options.data import Keys
from faircut.options.settings import Settings, documented
from faircut.policy.policy import Policy, rulebook
from faircut.read.source import given_paths


def run_apply(settings: Settings) -> Any:
    policy, settings = under_policy(settings)
    book = rulebook(policy).with_missing(settings.missing)
    named = settings.segment if book.kind == "segment" else settings.group
    score = column_name("score", settings.asked.score)
    request = Request(
        book,
        score=book.score(score),
        named_score=score,
        groups=pair_columns(column_names(book.kind, named), book.deciding_columns),
        id=column_name("id", settings.id) if book.draws else None,
        fallback=settings.fallback,
        name=column_name("name", settings.name) or "decision",
        where=settings.where,
    )
    read = [*request.needed, *book.deciding_columns, *rulebook(policy).numbers, request.where or ""]
    check_missing(settings.missing, read)
    data, out = settings.data, settings.out
    if any(isinstance(item, Tally) for item in (data if isinstance(data, list) else [data])):
        raise InputError("A tally holds no rows to decide. Apply the policy to the data.")
    if paths := given_paths(data):
        if out is None:
            raise InputError("Name the file to write, as in --out='decided.csv'.")
        return apply_to_files(request, paths, out, read_options(settings))
    decided = apply_to_table(request, data, read_options(settings))
    if out is not None:
        write_table(decided, out)
    return decided


@documented
def apply(
    policy: Policy | PathLike | None = None,
    data: Data = None,
    *,
    out: PathLike | None = None,
    score: str | None = None,
    group: str | Sequence[str] | None = None,
    segment: str | Sequence[str] | None = None,
    id: str | None = None,
    fallback: bool = False,
    name: str | None = None,
    missing: object = None,
    where: str | None = None,
    join: Data = None,
    on: Keys = None,
    config: PathLike | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    no_header: bool = False,
    totals: str | None = None,
) -> Any:
    """Add a policy's decision, and for a randomized policy its probability, to each row.

    A frame comes back as a new frame of its kind. Files are streamed into `out`, and the result
    counts the "rows", those "selected" and those that got the "fallback". Name columns only where
    they differ from the policy's.

    Parameters
    ----------
    policy : Policy or path
        The policy to apply.

    Examples
    --------
    >>> faircut.apply("policy.json", "loans.csv", out="decided.csv")
    """
    return run_apply(Settings.of("apply", locals()))
