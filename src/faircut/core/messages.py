"""The words of a note or an error: a template and its values, worded for flags or keywords.

A template is a format string with these additions.

- `{name:quoted}` puts a user's text in quotation marks, cut to a readable length.
  `{name:number}` is the shortest text that reads back as the number. `{name:list}` joins the
  items with commas, and `{name:sentences}` with spaces. `{name:join( and )}` joins them with any
  text, and `{name:few}` names five and counts the rest. `{name:amount}` suits money and counts.
- `{name:plural(has,have)}` chooses a word by a number, or by the length of a list.
  `{name:numbers}` lists numbers, each in its shortest form.
- `{name:option}` names the option whose keyword is the value, as `--budget` or `budget=`.
- An option is written as a flag: `--positive`, `--positive={value:quoted}` or `--reverse=True`.
  The command line shows `--positive`, `--positive 'paid'` and `--reverse`. Python shows
  `positive=`, `positive='paid'` and `reverse=True`.
- `[[--bins age=25,40|bins={{'age': [25, 40]}}]]` gives the two forms where they differ more.
- A value may be another message, or a list of them.
"""

import re
from collections.abc import Callable, Mapping, Sized
from string import Formatter
from typing import Any, Self

from faircut.core.spelling import number_text

_FLAG = re.compile(r"--([a-z]+(?:-[a-z]+)*)(=True|=)?")
_TWO_FORMS = re.compile(r"\[\[(.*?)\|(.*?)\]\](?!\])")
_LONGEST_QUOTE = 80
_FEW = 5


class Message(str):
    """As a string it names flags, as the command line and the JSON do.

    Users' text belongs in the values and never in the template. An error has a code only if other
    code must tell it apart.
    """

    code: str
    values: Mapping[str, object]
    python: str  # The same message, naming keywords.

    def __new__(cls, template: str, /, code: str = "", **values: object) -> Self:
        text, python = (_Wording(python).text(template, values) for python in (False, True))
        return cls._of(text, python, code, values)

    @classmethod
    def stored(cls, text: str, code: str, values: Mapping[str, object]) -> Self:
        """A message that a file holds as the command line words it."""
        return cls._of(text, _FLAG.sub(_Wording(python=True).option, text), code, values)

    @classmethod
    def _of(cls, text: str, python: str, code: str, values: Mapping[str, object]) -> Self:
        message = str.__new__(cls, text)
        message.python, message.code, message.values = python, code, values
        return message

    def for_python(self) -> Self:
        return self._of(self.python, self.python, self.code, self.values)

    def reworded(self, change: Callable[[str], str]) -> Self:
        return self._of(change(self), change(self.python), self.code, self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, (str(self), self.python, self.code, self.values)


class Note(Message):
    """A remark on a result. Programs may rely on its code and values, which the JSON holds."""

    def __new__(cls, code: str, template: str, /, **values: object) -> Self:
        return super().__new__(cls, template, code, **values)


def coded(value: object) -> Any:
    """Replace each message that has a code, however deeply nested, by its code and values."""
    if isinstance(value, Message) and value.code:
        values = {name: coded(inner) for name, inner in value.values.items()}
        return {"code": value.code, "values": values}
    if isinstance(value, list | tuple):
        return list(map(coded, value))
    return str(value) if isinstance(value, Message) else value


def for_python(text: str) -> str:
    return text.python if isinstance(text, Message) else text


def worded(template: str, *, python: bool) -> str:
    """A template with no values, such as an option's help, as text."""
    return _Wording(python).text(template, {})


class _Wording(Formatter):
    def __init__(self, python: bool) -> None:
        self.python = python

    def text(self, template: str, values: Mapping[str, object]) -> str:
        # Options are rewritten before the values go in, so that users' text stays as it is.
        template = _FLAG.sub(self.option, template)
        template = _TWO_FORMS.sub(lambda forms: forms[2 if self.python else 1], template)
        return self.vformat(template, (), values)

    def option(self, flag: re.Match[str]) -> str:
        if self.python:
            return flag[1].replace("-", "_") + (flag[2] or "=")
        return f"--{flag[1]} " if flag[2] == "=" else f"--{flag[1]}"

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec in ("list", "sentences"):
            between = ", " if format_spec == "list" else " "
            return between.join(self.format_field(item, "") for item in value)
        if format_spec.startswith("join("):
            return format_spec[5:-1].join(self.format_field(item, "") for item in value)
        if format_spec.startswith("plural("):
            one, many = format_spec[7:-1].split(",")
            return one if (len(value) if isinstance(value, Sized) else value) == 1 else many
        if format_spec == "few":
            shown = list(value)[:_FEW]
            if len(value) > _FEW:
                shown.append(f"{len(value) - _FEW:,} more")
            *first, last = shown
            return f"{', '.join(first)} and {last}" if first else str(last)
        if format_spec == "amount":
            return f"{value:,.2f}".removesuffix(".00") if abs(value) >= 1 else f"{value:.4g}"
        if format_spec == "option":
            return f"{value}=" if self.python else "--" + value.replace("_", "-")
        if format_spec == "quoted":
            return repr(str(value)[:_LONGEST_QUOTE])
        if format_spec == "numbers":
            return ", ".join(self.format_field(item, "number") for item in value)
        if format_spec == "number":
            return number_text(value)
        if self.python and isinstance(value, Message):
            return value.python
        return format(value, format_spec)
