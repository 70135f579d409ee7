"""Every example in the manual and in the docstrings runs, and the manual's links and lists are whole.

A page's ``python`` and ``console`` blocks run in order, in a copy of docs/samples. An ``sh`` or ``py`` block
needs what a test lacks, such as a cluster, so only its syntax and fasttok's flags in it are checked.
"""

import ast
import contextlib
import doctest
import importlib
import io
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import fasttok
import support
from fasttok._cli import COMMANDS, build_parser, main

DOCS = support.ROOT / "docs"
README = support.ROOT / "README.md"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(fasttok.__path__, "fasttok.")
    if not module.name.endswith(("__main__", ".transformers_view"))
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, *languages):
    """Return the language and code of those blocks, with continued lines of a shell joined."""
    return [
        (language, code.replace("\\\n", "") if language in ("console", "sh") else code)
        for language, code in BLOCK.findall(read(page))
        if language in languages
    ]


def each_page(*languages):
    pages = [page for page in PAGES if not languages or blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def output_of(command):
    """Run a line of shell. A plain command of ours runs in this process, which saves starting Python."""
    words = shlex.split(command)
    if words[0] == "fasttok" and not {"|", "<", ">", "&&"} & set(words):
        stream = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
        with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
            status = main(words[1:])
        return status, stream.buffer.getvalue().decode()
    script = f'fasttok() {{ {shlex.quote(sys.executable)} -m fasttok "$@"; }}; set -o pipefail; {command}'
    done = subprocess.run(["bash", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode, done.stdout.decode()


def run_console(code):
    for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
        status, output = output_of(command)
        shows_an_error = re.match(r"fasttok: (?!warning)", expected) is not None
        assert bool(status) == shows_an_error, f"{command}\n{output}"
        assert doctest.OutputChecker().check_output(expected, output, FLAGS), f"{command}\n{output}"


def run_python(code, names, page):
    for package in re.findall(r"^(?:>>> )?(?:import|from) (\w+)", code, re.MULTILINE):
        support.require(package)
    if ".to_dataset(" in code:
        support.require("datasets")
    if code.startswith(">>>"):
        test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
        assert doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed == 0
        names.update(test.globs)
    elif '__name__ == "__main__"' in code:  # It starts processes, which import the script again.
        Path("script.py").write_text(code, encoding="utf-8")
        subprocess.run([sys.executable, "script.py"], check=True)
    else:
        exec(compile(code, page.name, "exec"), names)


def run_the_main_command():
    (_, command), (_, output), *_ = blocks(README, "sh", "text")
    shutil.copytree(DOCS / "samples", "docs/samples")
    run_console(f"$ {command.removeprefix('pip install . && ')}{output}")


@each_page("python", "console")
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    support.hub_file("gpt2")  # Skips where the hub cannot be reached.
    monkeypatch.chdir(tmp_path)
    if page == README:
        run_the_main_command()
    else:
        shutil.copytree(DOCS / "samples", ".", dirs_exist_ok=True)
    names = {"__name__": "example"}
    for language, code in blocks(page, "python", "console"):
        if language == "console":
            run_console(code)
        else:
            run_python(code, names, page)


@each_page("sh", "py")
def test_examples_that_cannot_run_here_are_well_formed(page):
    for language, code in blocks(page, "sh", "py"):
        if language == "py":
            ast.parse(code)
            continue
        subprocess.run(["bash", "-n"], input=code.encode(), check=True)
        for arguments in re.findall(r"(?:^|&& )fasttok (.*)", code, re.MULTILINE):
            words = shlex.split(re.sub(r"\$\w+", "0", arguments), comments=True)
            build_parser(words[:1]).parse_args(words)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Return the file and anchor of each link that stays in the repository."""
    urls = map(urlsplit, re.findall(r"\]\(([^)\s]+)\)", BLOCK.sub("", read(page))))
    return [
        ((page.parent / (url.path or page.name)).resolve(), url.fragment) for url in urls if not url.scheme
    ]


@each_page()
def test_links_lead_to_files_and_headings(page):
    broken = [
        f"{os.path.relpath(file, page.parent)}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    listed = {file for file, _ in links(DOCS / "index.md")}
    assert set(PAGES[1:]) - listed == {DOCS / "index.md"}


def test_the_reference_lists_every_public_name_and_command():
    def listed(name):
        return sorted(re.findall(r"^\| `fasttok[. ](\w+)`", read(DOCS / "reference" / name), re.MULTILINE))

    assert listed("api.md") == sorted(fasttok.__all__)
    assert listed("commands.md") == sorted(COMMANDS)


def test_pages_that_the_code_names_exist():
    sources = [path for pattern in ("*.py", "*.pyx") for path in (support.ROOT / "fasttok").rglob(pattern)]
    named = {name for path in sources for name in re.findall(r"docs/[\w/-]+\.md", read(path))}
    assert named and [name for name in named if not (support.ROOT / name).exists()] == []


def test_docstring_examples(tmp_path, monkeypatch):
    support.hub_file("gpt2")
    monkeypatch.chdir(tmp_path)
    results = [doctest.testmod(importlib.import_module(name), optionflags=FLAGS) for name in MODULES]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 50
