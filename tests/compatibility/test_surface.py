"""What a release made public stays: names, signatures and the flags of the command line."""

import pkgutil

import pytest

import fasttok
from support.compatibility import breaks, current_surface, is_compatible, recorded_surface


def test_nothing_public_is_removed_or_changed():
    assert breaks(recorded_surface(), current_surface()) == []


def test_additions_are_recorded():
    added = sorted(current_surface().items() - recorded_surface().items())
    assert not added, (
        "What is public is kept for ever. Make this private, or record it with "
        f"`python tests/support/compatibility.py`: {added}"
    )


def test_every_other_module_is_private():
    modules = [module.name for module in pkgutil.walk_packages(fasttok.__path__, "fasttok.")]
    assert {name for name in modules if "._" not in name and not name.startswith("fasttok.compat.")} <= {
        f"fasttok.{name}" for name in fasttok.__all__
    }


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("(a, *, b=1)", "(a, b=1, c=2, *, d=3)", True),
        ("(a)", "(a=None, **options)", True),
        ("(a, b=1)", "(a, *, b=1)", False),
        ("(a, b)", "(b, a)", False),
        ("(a, *, b=1)", "(a, *, b=2)", False),
        ("(a, *, b=1)", "(a, *, b)", False),
        ("(a)", "(a, *, b)", False),
        ("(a, **options)", "(a)", False),
        ("", "()", False),
        ('{"choices": ["a"], "required": true}', '{"choices": ["a", "b"]}', True),
        ('{"choices": ["a", "b"]}', '{"choices": ["a"]}', False),
        ('{"default": 1}', '{"default": 2}', False),
        ("{}", '{"required": true}', False),
    ],
)
def test_changes_are_judged_by_what_callers_see(old, new, expected):
    assert is_compatible(old, new) == expected


def test_a_lost_name_and_a_new_required_flag_are_breaks():
    old = {"fasttok.train": "()", "fasttok show -h": "{}"}
    new = {
        "fasttok show -h": "{}",
        "fasttok show -x": '{"required": true}',
        "fasttok new -x": '{"required": true}',
    }
    assert breaks(old, new) == ["fasttok.train is gone", "fasttok show -x is new and required"]
