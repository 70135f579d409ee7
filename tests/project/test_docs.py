"""Every example in the manual and in the docstrings runs."""

import doctest
import importlib
import pkgutil
import re

import pytest

import fasttok
import support

PAGES = [support.ROOT / "README.md", *sorted((support.ROOT / "docs").rglob("*.md"))]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(fasttok.__path__, "fasttok.")
    if not module.name.endswith(("__main__", ".transformers_view"))
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    support.hub_file("gpt2")  # Skips where the hub cannot be reached.
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in examples(page):
        for package in re.findall(r"^(?:>>> )?(?:import|from) (\w+)", block, re.MULTILINE):
            support.require(package)
        if block.startswith(">>>"):
            test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            assert doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed == 0
            names = test.globs
        else:
            exec(compile(block, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if page.relative_to(support.ROOT).as_posix() not in readme] == []


def test_docstring_examples(tmp_path, monkeypatch):
    support.hub_file("gpt2")
    monkeypatch.chdir(tmp_path)
    results = [doctest.testmod(importlib.import_module(name), optionflags=FLAGS) for name in MODULES]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 50
