"""What every result can be turned into. Each command's own result is beside its function."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, Literal, TypeAlias, get_args

from faircut.api.provenance import Origin, write_config
from faircut.core.errors import FaircutError, InputError, unknown_name
from faircut.core.files import PathLike, check_output, written_whole
from faircut.core.outcome import Outcome, Verdict
from faircut.core.rates import metric_called
from faircut.core.spelling import unused_name
from faircut.options.goal import Question
from faircut.schema.audit import AuditFindings
from faircut.schema.common import to_json
from faircut.schema.impact import ImpactFindings
from faircut.show.charts.plots import Plot
from faircut.show.document import Detail, Document
from faircut.show.markdown import markdown
from faircut.show.metrics import chosen_metrics, flat_metrics
from faircut.show.tables import Columns
from faircut.show.terminal import Screen
from faircut.show.views.parts.verdicts import verdict_sentences

Charts: TypeAlias = Mapping[str, Sequence[Plot]]
Backend: TypeAlias = Literal["pandas", "polars", "arrow"]


class Result:
    """Jinja and Altair are slow to import, so the methods that need them import them."""

    _findings: Any
    _origin: Origin

    def to_dict(self) -> dict[str, Any]:
        """The same as `--json`."""
        outcome = self._outcome()
        ending = {
            "verdict": outcome.verdict,
            "failed": list(outcome.failed),
            "unsettled": list(outcome.unsettled),
        }
        return to_json(self._content()) | (ending if outcome.verdict else {})

    @property
    def failed(self) -> list[str]:
        """The names of the limits that are broken."""
        return list(self._outcome().failed)

    @property
    def unsettled(self) -> list[str]:
        """The names of the limits that are neither shown to hold nor to be broken."""
        return list(self._outcome().unsettled)

    def to_pandas(self) -> Any:
        """The main table as a pandas DataFrame."""
        return frame(self._columns(), "pandas")

    def to_polars(self) -> Any:
        """The main table as a Polars DataFrame."""
        return frame(self._columns(), "polars")

    def to_html(self, path: PathLike) -> None:
        """Write the report: one file that opens anywhere with no network."""
        from faircut.show.html import render

        check_output(path, self._origin.inputs)
        page = render.page(self._document())
        with written_whole(path, self._origin.inputs) as partial:
            partial.write_text(page, encoding="utf-8", errors="backslashreplace")

    def save_config(self, path: PathLike) -> None:
        """Write the options of the call as a TOML file, which `config=` reads."""
        write_config(path, self._origin.command, self._origin.config, self._origin.inputs)

    def to_markdown(self) -> str:
        """The finding and its main tables as Markdown, for a pull request or a model card."""
        return markdown(self._document())

    def to_metrics(self, metrics: str | Sequence[str] | None = None) -> dict[str, float]:
        """The figures as a flat dict for MLflow and the like, named by their paths in the JSON.

        `metrics` keeps the names that end with one of these, such as "fpr", "overall.auc" or
        "impact_ratio.low". A `*` stands for anything.
        """
        found = flat_metrics(self._tracked())
        return found if metrics is None else chosen_metrics(found, metrics)

    def chart(self, name: str | None = None) -> Any:
        """A chart of the report as an Altair object, whose `save` writes SVG or PNG."""
        from faircut.show.charts.vega import to_altair

        word, names = metric_called(str(name)), []
        for charts in self._charts():
            for known, plots in charts.items():
                if plots and (name is None or known == word):
                    return to_altair(plots)
                names += [known] if plots else []
        if names:
            raise unknown_name("chart", name, names)
        raise InputError("There is nothing to chart: charts need groups or scores.")

    def __str__(self) -> str:
        return format(self)

    def __format__(self, spec: str) -> str:
        """`format(result, "all")` has every table and note, as `--all` does."""
        if spec not in ("", "all"):
            raise unknown_name("format", spec, ["all"])
        screen = Screen(self._document(), Detail.FULL if spec else Detail.SHORT, python=True)
        return "\n\n".join(filter(None, [screen.body(), screen.notes()]))

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from faircut.show.html import render

        return render.fragment(self._document())

    def _tracked(self) -> dict[str, Any]:
        return self.to_dict()

    def _screen(self) -> Screen:
        """The text for the command line, which names flags."""
        return Screen(self._document())

    def _outcome(self) -> Outcome:
        """The JSON, `verdict` and the exit code all come from this."""
        return Outcome()

    def _content(self) -> object:
        """What the JSON holds."""
        return self._findings

    @abstractmethod
    def _columns(self) -> Columns:
        """The main table."""

    @abstractmethod
    def _document(self) -> Document:
        """What the command's view makes of the result."""

    @abstractmethod
    def _charts(self) -> Iterator[Charts]:
        """Charts by name, the default first. Later batches are made only if they are needed."""


def frame(columns: Columns, backend: Backend, index: Columns | None = None) -> Any:
    """The `index` names the rows. Only pandas has one, so elsewhere it gives the first columns."""
    if backend == "pandas":
        pandas = _library("pandas")
        names = pandas.DataFrame(index).set_index(list(index)).index if index else None
        return pandas.DataFrame(columns, index=names)
    columns = {unused_name(name, columns): keys for name, keys in (index or {}).items()} | columns
    if backend == "polars":
        return _library("polars").DataFrame(columns, strict=False)
    if backend == "arrow":
        return _library("pyarrow").table(columns)
    raise unknown_name("backend", backend, get_args(Backend))


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise FaircutError(
            "This table needs {library}: pip install {library}", library=name
        ) from error


class GatedResult(Result):
    _findings: AuditFindings | ImpactFindings
    _question: Question

    def verdict(self, *, observed: bool = False) -> Verdict:
        """The worst verdict among the requirements; with `observed`, intervals are ignored."""
        verdict = self._outcome(observed).verdict
        if verdict is None:
            raise InputError("There is no requirement to judge: pass --require.")
        return verdict

    def assert_requirements(self, observed: bool = False) -> None:
        """Raise AssertionError unless every requirement passes. Inconclusive does not pass."""
        __tracebackhide__ = True  # pytest then points at the caller's line.
        if self.verdict(observed=observed) != "pass":
            sentences = verdict_sentences(self._findings, observed=observed)
            raise AssertionError("\n".join(line.text for line in sentences if line.style != "pass"))

    def _outcome(self, observed: bool = False) -> Outcome:
        observed = observed or self._origin.observed
        return Outcome.of(
            (requirement.name for requirement in self._question.requirements),
            (
                (check.scoped_name, check.verdict_for(observed))
                for check in self._findings.requirements
            ),
        )
