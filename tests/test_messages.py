"""Every note and error can be worded, also those that no other test reaches."""

import ast
import re
from string import Formatter

import pytest
from commands import every_flag
from templates import templates, templates_in

pytestmark = pytest.mark.xdist_group("messages")


def fields(text):
    names = set()
    for _, field, spec, _ in Formatter().parse(text):
        if field is not None:
            names |= {field.split(".")[0].split("[")[0], *fields(spec)}
    return names


def is_sound(template):
    """Users' text in an f-string would be read as a template, with its braces and flags."""
    if template.text is None:
        return False
    if None in template.keywords:
        return template.keywords - {None} <= fields(template.text)
    return template.keywords == fields(template.text)


def test_every_message_passes_the_fields_of_its_template():
    assert len(templates()) > 300
    assert [found.place for found in templates() if not is_sound(found)] == []


def test_every_flag_in_a_message_exists():
    texts = " ".join(found.text or "" for found in templates())
    assert set(re.findall(r"--[a-z]+(?:-[a-z]+)*", texts)) <= every_flag()


@pytest.mark.parametrize(
    ("call", "sound"),
    [
        ("InputError('Over {limit}.', limit=4)", True),
        ("Note('over', 'Over {limit}.', **values)", True),
        ("InputError('Over {limit}.')", False),
        ("Message('Over {limit}.', limit=4, extra=1)", False),
        ("Message('Over {limit}.', extra=1, **values)", False),
        ("InputError(f'Over {limit}.')", False),
    ],
)
def test_a_wrong_call_is_noticed(call, sound):
    (found,) = templates_in(ast.parse(call), "a test", {})
    assert is_sound(found) == sound
