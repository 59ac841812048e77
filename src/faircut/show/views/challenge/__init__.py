"""The view of `challenge`: the record of a search."""

from collections.abc import Iterator

from faircut.core.counts.layout import Layout
from faircut.options.goal import Goal
from faircut.policy.policy import Policy
from faircut.schema.challenge import ChallengeFindings
from faircut.schema.report_data import Provenance
from faircut.show.document import (
    Block,
    Bullets,
    Chart,
    Deferred,
    Detail,
    Document,
    Facts,
    Grid,
    Paragraph,
    Section,
)
from faircut.show.formats import AIM_TITLES, clipped, level, listed
from faircut.show.views.challenge import tables
from faircut.show.views.challenge.headline import compared_sentence, finding_paragraphs, searched
from faircut.show.views.challenge.plots import tradeoff_plot
from faircut.show.views.challenge.words import limits_in_words, recommended
from faircut.show.views.parts import method
from faircut.show.views.parts.caveats import BACKGROUND, blank_sentences, warnings_among
from faircut.show.views.parts.policies import (
    overlap_paragraphs,
    portfolio_limits,
    selected_at,
    selected_by,
)

_SHORT_GROUPS = 10
_MOST_SWAP_TABLES = 5


def challenge_view(
    findings: ChallengeFindings,
    policy: Policy | None,
    today: Policy | None,
    goal: Goal,
    layout: Layout,
    provenance: Provenance,
) -> Document:
    """`policy` is the recommended one, and `today` the policy that the user gave, if any."""
    todays_rule = _todays_rule(findings, today, goal)
    context = [
        f"Today's policy {todays_rule}.",
        compared_sentence(findings),
        *blank_sentences(findings.blank_outcomes, searched=True),
    ]
    if limits := portfolio_limits(goal):
        context.append(f"Every candidate keeps within {listed(limits)}.")
    candidates = [
        Deferred(lambda: _chart_and_search(findings, todays_rule)),
        tables.candidates_table(findings, short=True),
        tables.candidates_table(findings, short=False),
        tables.policies_table(findings),
    ]
    evidence = [Bullets(list(_rules(findings))), *tables.evidence_tables(findings)]
    return Document(
        kind="Search for a less discriminatory alternative",
        data_name=provenance.data_name,
        about=method.about_data(findings.rows, layout, adverse=goal.adverse),
        confidence=findings.confidence,
        headline=[
            *finding_paragraphs(findings, policy, goal),
            Paragraph(" ".join(context)),
            *overlap_paragraphs(findings.segment_overlap),
            *warnings_among(findings.notes),
        ],
        summary=[tables.tiles(findings)],
        sections=[
            Section(candidates, anchor="candidates", link="Candidates", title="What was tried"),
            Section(list(_swaps(findings)), anchor="swaps", link="Swaps", title="Who is swapped"),
            Section(evidence, anchor="evidence", link="Evidence", title="How the choice was made"),
            method.method_section(provenance, findings.rows, findings.confidence, layout),
        ],
        notes=findings.notes,
        background=BACKGROUND,
    )


def _todays_rule(findings: ChallengeFindings, policy: Policy | None, goal: Goal) -> str:
    today = findings.today
    if policy is not None or today.threshold is None:
        return f"selects {selected_by(policy)}" if policy else "has several thresholds"
    whom = selected_at(today.threshold, goal.reverse, f"whose {clipped(today.score, 40)} is")
    if today.given_as == "best":
        return f"is taken to be the champion at its best threshold, which selects {whom}"
    return f"selects {whom}"


def _chart_and_search(findings: ChallengeFindings, todays_rule: str) -> Iterator[Block]:
    aim = AIM_TITLES[findings.aim]
    each = f"The most {aim} within the limits: {limits_in_words(findings)}"
    if not findings.limits:
        each = f"The highest impact ratio within {level(findings.tolerance or 0)} of today's {aim}"
    judged = f"{findings.folds} folds, each decided by a policy fitted on the others"
    facts = {
        "Today's policy": f"It {todays_rule}.",
        "Candidates": searched(findings),
        "Each was fitted for": f"{each}.",
        "Judged on": f"{judged}." if findings.folds else "The validation data.",
        "Groups": "No candidate reads a group column.",
    }
    for one in findings.candidates:
        if one.kind == "blend" and one.formula:
            facts["The blend"] = f"{one.formula}. Its weights were found, not proven the best."
    plot = tradeoff_plot(findings)
    caption = (
        "Each point is a policy on the fitting data, and a line follows a score through its other "
        "thresholds. Higher and further right is better."
    )
    yield Grid([*([Chart(plot, caption)] if plot else []), Facts("The search", facts)], "pair")


def _swaps(findings: ChallengeFindings) -> Iterator[Block]:
    if chosen := recommended(findings):
        yield tables.swaps_table(chosen, Detail.SHORT, _SHORT_GROUPS)
    swapping = [one for one in tables.ranked(findings) if one.swapped_in or one.swapped_out]
    for candidate in swapping[:_MOST_SWAP_TABLES]:
        yield tables.swaps_table(candidate, Detail.FULL)
    if len(swapping) > _MOST_SWAP_TABLES:
        more = f"The JSON has the swaps of the other {len(swapping) - _MOST_SWAP_TABLES} too."
        yield Paragraph(more, detail=Detail.FULL)


def _rules(findings: ChallengeFindings) -> Iterator[str]:
    aim = AIM_TITLES[findings.aim]
    gain = {
        "impact_ratio": "a higher impact ratio than today's policy",
        "limits": f"more margin on the limit that today's policy breaks, or more {aim}",
        "profit": f"more {aim} than today's policy, which keeps the limits",
    }
    yield (
        f"To be recommended, a candidate must clearly have {gain[findings.sought]}. That is "
        "judged on people who had no part in fitting it, each decided by both policies."
    )
    if findings.tolerance is not None:
        yield (
            f"It may lose {level(findings.tolerance)} of today's {aim} on the fitting data, and "
            "must not clearly lose more on the held-out people."
        )
    if findings.limits:
        yield "It must keep the limits on the fitting data, and not clearly break one held out."
    yield (
        "A more complicated candidate must also be clearly better than the simpler one in the "
        "lead. From the simplest, the order is the champion, a challenger and a blend, first "
        "with one threshold and then with one for each segment. Of equally simple candidates, "
        "the one that did best on the held-out people goes first."
    )
    yield "The scores are taken as given. If a model was trained on these rows, it is flattered."
