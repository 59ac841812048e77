"""The public surface is a promise: it may grow, with the manual, and may never shrink."""

import inspect
import re
from pathlib import Path

import msgspec
import pytest
from commands import command_names, options_of

import faircut
from docs import write_options
from faircut.schema import audit, challenge, common, impact, monitor, optimize, scan, strata

DOCS = Path(__file__).parents[2] / "docs"
FILES = "encoding decimal sheet separator no_header totals missing where join on config"
READING = f"score group bins count weight positive negative ignore unknown drop_missing {FILES}"
JUDGING = f"{READING} reverse adverse confidence capacity"
ASKING = f"{JUDGING} label segment payoff cost require versus min_group_size"
SEARCH = f"{ASKING} objective strategy rank_by assume guarantee folds time_limit seed"
SEARCH += " worse_by decision selected"
KEYWORDS = {
    "audit": f"{ASKING} decision selected given threshold policy fallback reference",
    "optimize": f"{SEARCH} given reference budget validate",
    "compare": f"{SEARCH} given reference budget",
    "impact": f"{JUDGING} decision selected threshold exclude_small small_base given tiers "
    "stages cumulative reference require versus about count_selected",
    "tally": f"{READING} date every date_format label decision selected given "
    "segment payoff cost budget threshold",
    "apply": f"{FILES} out score group segment id fallback name",
}
KEYWORDS["monitor"] = f"{KEYWORDS['audit']} date every date_format budget"
KEYWORDS["audit"] += " bands"
KEYWORDS["challenge"] = (
    f"{SEARCH.replace(' strategy', '')} given reference budget validate challenger threshold "
    "policy tolerance blend"
)
KEYWORDS["audit"] += " challenger"
for command in KEYWORDS.keys() - {"apply"}:
    KEYWORDS[command] += " membership id eligible unscored"
KEYWORDS["scan"] = (
    f"{READING} label decision selected threshold reverse adverse confidence min_group_size id "
    "metric depth"
)
COMMAND_LINE_ONLY = {
    "scan": "json all html",
    "audit": "observed json all html thresholds csv save",
    "optimize": "save json all html",
    "compare": "json all html",
    "challenge": "save json all html",
    "impact": "observed json all html csv",
    "monitor": "json all html",
    "tally": "out",
    "apply": "",
    "export": "sql id fallback config",
    "demo": "out",
}
for command in KEYWORDS:
    COMMAND_LINE_ONLY[command] += " save_config"
OUTLETS = "to_dict to_pandas to_polars to_html to_markdown to_metrics chart save_config"
OUTLETS += " failed unsettled"
MEMBERS = {
    "AuditResult": f"{OUTLETS} roc precision_recall thresholds verdict assert_requirements "
    "bands policy",
    "OptimizeResult": f"{OUTLETS} policy profit bound status unconstrained_profit notes audit "
    "verdict reason",
    "ChallengeResult": f"{OUTLETS} finding recommended closest policy notes",
    "CompareResult": f"{OUTLETS} curves",
    "ImpactResult": f"{OUTLETS} to_csv verdict assert_requirements",
    "MonitorResult": f"{OUTLETS} alarms verdict",
    "ScanResult": OUTLETS,
    "Policy": "load save to_dict to_sql predict probability strategy threshold",
}
MEMBERS["AuditResult"] += " by_group gap ratio by_model"
FINDINGS = {
    "ChallengeResult": challenge.ChallengeFindings,
    "ScanResult": scan.ScanFindings,
    "AuditResult": audit.AuditFindings,
    "OptimizeResult": optimize.Optimum,
    "CompareResult": optimize.Comparison,
    "ImpactResult": impact.ImpactFindings,
    "MonitorResult": monitor.MonitorFindings,
}
ERRORS = ["FaircutError", "InputError", "InfeasibleError"]
JSON_KEYS = {
    "Estimate": "value low high reason binning_error",
    "Test": "statistic df p_value method reason",
    "Rows": "read used unknown_group dropped dropped_by_reason",
    "Slice": "n selected tp fp fn tn metrics profit effective_n",
    "Contrast": "difference ratio",
    "GroupSlice": "group versus_reference exempt",
    "Disparity": "p_value kind metric lowest highest left_out",
    "Checked": "name limit met verdict more_rows",
    "Attribute": "by reference groups criteria",
    "Conditional": "pooled any_stratum adjusted odds_ratio odds_ratio_groups simpson",
    "Stratum": "stratum n groups criteria",
    "CalibrationPoint": "score n rate",
    "Calibration": "group points",
    "AuditFindings": "format rows confidence threshold reverse adverse overall reference groups "
    "criteria requirements notes attributes conditional strata score_criteria "
    "calibration policy_requirements",
    "ImpactRow": "group n selected rate impact_ratio rate_low rate_high impact_ratio_low "
    "impact_ratio_high p_value shortfall below_four_fifths excluded "
    "adjusted_p_value",
    "ImpactTable": "by unknown rows",
    "ImpactFindings": "format rows confidence adverse tables notes median",
    "Step": "threshold share",
    "GroupRule": "group threshold mix",
    "Change": "group n selected_before selected",
    "HeldOut": "folds profit profit_interval requirements",
    "Optimum": "format status strategy aim profit bound unconstrained_profit profit_at_half "
    "left_to_chance changes levels_down held_out notes tightened_limits",
    "ComparedPolicy": "criterion limit strategy status profit bound share_of_best price threshold "
    "groups selection_rate gaps reason",
    "MonitorFindings": "format rows confidence every threshold reverse adverse by_policy baseline "
    "watched periods notes not_watched",
    "PeriodSlice": "period complete last_day psi groups requirements alarms group_psi spent "
    "profile",
    "Alarm": "kind name since periods value limit requirement shift p_value",
    "Shift": "before after edge group bounded",
    "Watched": "kind name limit baseline",
    "Profile": "people effective_people scores outcomes groups",
    "ChallengeFindings": "format finding recommended today candidates",
    "Today": "profit impact_ratio",
    "Candidate": "name formula profit bound status impact_ratio held_out swaps",
    "HeldOutDifferences": "profit_difference impact_ratio_difference",
    "PricePoint": "limit profit status",
    "PriceCurve": "criterion strategy points",
    "Comparison": "format rows aim best_profit policies curves notes",
}


def flags_by_command():
    return {name: {option.flag for option in options_of(name)} for name in command_names()}


def json_keys():
    return {
        name: set(kind.__struct_fields__)
        for module in (common, audit, impact, strata, optimize, monitor, challenge)
        for name, kind in vars(module).items()
        if inspect.isclass(kind) and issubclass(kind, msgspec.Struct) and kind.__struct_fields__
    }


def test_the_exported_names():
    assert set(faircut.__all__) == {*KEYWORDS, *MEMBERS, *ERRORS, "Tally", "__version__"}
    assert all(getattr(faircut, name) for name in faircut.__all__)
    assert all(issubclass(getattr(faircut, name), faircut.FaircutError) for name in ERRORS)
    assert issubclass(faircut.FaircutError, ValueError)
    assert callable(faircut.Tally.save)


@pytest.mark.parametrize("name", KEYWORDS)
def test_the_arguments(name):
    parameters = inspect.signature(getattr(faircut, name)).parameters.values()
    positional = [one.name for one in parameters if one.kind is not one.KEYWORD_ONLY]
    assert positional == (["policy", "data"] if name == "apply" else ["data"])
    assert {one.name for one in parameters} - set(positional) == set(KEYWORDS[name].split())


@pytest.mark.parametrize("name", MEMBERS)
def test_the_members(name):
    public = {member for member in dir(getattr(faircut, name)) if not member.startswith("_")}
    fields = {field for field in dir(FINDINGS.get(name)) if not field.startswith("_")}
    assert public == {*MEMBERS[name].split(), *fields}


def test_the_command_line_has_the_words_of_python():
    assert flags_by_command() == {
        name: {"--" + word.replace("_", "-") for word in f"{KEYWORDS.get(name, '')} {own}".split()}
        for name, own in COMMAND_LINE_ONLY.items()
    }


def test_no_json_key_is_lost():
    found = json_keys()
    for shape, keys in JSON_KEYS.items():
        assert set(keys.split()) <= found[shape]


@pytest.mark.parametrize("name", KEYWORDS)
def test_a_signature_and_its_docstring_follow_the_help(name):
    function = getattr(faircut, name)
    parameters = inspect.signature(function).parameters
    helps = {option.flag: option.help for option in options_of(name)}
    for keyword, parameter in parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY:
            said = helps[f"--{keyword.replace('_', '-')}"]
            default = parameter.default
            shown = f"{default:g}" if isinstance(default, float) else default
            assert default is None or default is False or f"Default {shown}." in said
    assert set(parameters) <= set(re.findall(r"^\w+", function.__doc__, re.MULTILINE))
    assert ">>> " in function.__doc__
    assert not re.search("--[a-z]", function.__doc__)


def test_the_manual_lists_the_options_of_each_command():
    text = (DOCS / "options.md").read_text(encoding="utf-8")
    assert text == write_options.page_with_table(), "run: make docs"
    rows = re.findall(r"^\| `?(\w+).* \| (`--.*) \|$", text, re.MULTILINE)
    listed = {name: set(re.findall(r"--[a-z-]+", flags)) for name, flags in rows}
    shared = listed.pop("All")
    for name in list(listed)[:-3]:
        listed[name] |= shared
    assert listed == flags_by_command()


@pytest.mark.parametrize("name", MEMBERS)
def test_the_manual_lists_each_member(name):
    text = (DOCS / "python.md").read_text(encoding="utf-8")
    assert set(MEMBERS[name].split()) <= set(re.findall(r"`(\w+)", text))
