"""Finds the template of every note and error in the source."""

import ast
from functools import cache
from pathlib import Path
from typing import NamedTuple

import faircut

ERRORS = {"InputError", "FaircutError"}


class Template(NamedTuple):
    place: str
    text: str | None  # It is None for an f-string.
    keywords: set[str | None]  # None stands for `**values`, or for values that come later.
    is_error: bool


def templates_in(tree, place, constants):
    for call in ast.walk(tree):
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            continue
        maker, arguments = call.func.id, call.args
        keywords = {keyword.arg for keyword in call.keywords} - {"code"}
        if maker == "partial" and isinstance(arguments[0], ast.Name):
            maker, arguments, keywords = arguments[0].id, arguments[1:], keywords | {None}
        if maker not in {"Message", "Note", *ERRORS}:
            continue
        match arguments[1:] if maker == "Note" else arguments:
            case [ast.Constant(text), *_]:
                yield Template(f"{place}:{call.lineno}", text, keywords, maker in ERRORS)
            case [ast.Name(name), *_] if name in constants:
                yield Template(f"{place}:{call.lineno}", constants[name], keywords, maker in ERRORS)
            case [ast.JoinedStr(), *_]:
                yield Template(f"{place}:{call.lineno}", None, keywords, False)


@cache
def templates():
    files = Path(faircut.__file__).parent.rglob("*.py")
    trees = {file.name + f" in {file.parent.name}": ast.parse(file.read_bytes()) for file in files}
    shared = {name: text for tree in trees.values() for name, text in _constants(tree).items()}
    return [
        found
        for place, tree in trees.items()
        for found in templates_in(tree, place, shared | _constants(tree))
    ]


def _constants(tree):
    return {
        node.targets[0].id: node.value.value
        for node in tree.body
        if isinstance(node, ast.Assign)
        and isinstance(node.targets[0], ast.Name)
        and isinstance(node.value, ast.Constant)
    }
