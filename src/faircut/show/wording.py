"""Where people have several rows, whatever a view counts as people is said to be rows."""

import re
from dataclasses import fields, is_dataclass, replace
from typing import Any

from faircut.core.messages import Message

REPEATED = "people_repeat"  # This is the code of the phrase that says so.
# A user's own words stand in quotation marks, or in other fields than these, and are left alone.
_PROSE = {"text", "heading", "legend", "remark", "corner", "caption", "basis", "notes"}
_COUNTED = re.compile(
    r"""("[^"]*"|(?<!\w)'[^']*'(?!\w))"""
    r"|((?<!effective )(?<![\d,.])\d[\d,.]* (?:more )?|(?:[Oo]f|all) (?:the|its) )(people|person)\b"
)


def as_rows(part: Any, field: str = "") -> Any:
    """Reword a document, or one of its parts that a `field` holds."""
    if isinstance(part, str):
        return _reworded(part) if field in _PROSE else part
    if isinstance(part, dict):
        return {key: as_rows(value) for key, value in part.items()}
    if isinstance(part, list):
        return [as_rows(item, field) for item in part]
    if not is_dataclass(part) or isinstance(part, type) or getattr(part, "style", "") == "command":
        return part
    # A cell's own text, and the heading of a column of text, may be the name of a group.
    is_name = field == "values" or getattr(part, "text", "") is True
    kept = ("text", "heading") if is_name else ("content",)
    names = [member.name for member in fields(part) if member.name not in kept]
    return replace(part, **{name: as_rows(getattr(part, name), name) for name in names})


def _reworded(text: str) -> str:
    def nouns(words: str) -> str:
        return _COUNTED.sub(
            lambda found: found[1] or found[2] + ("rows" if found[3] == "people" else "row"), words
        )

    if isinstance(text, Message):
        return text.reworded(nouns)
    return {"People": "Rows"}.get(text) or nouns(text)
