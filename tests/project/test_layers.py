"""Imports go one way, as docs/internals/how-it-works.md shows."""

import collections
import graphlib
import math
import operator
import re
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest

import support

PACKAGE = support.ROOT / "fasttok"
SOURCES = [path for pattern in ("*.py", "*.pyx", "*.pxd") for path in PACKAGE.rglob(pattern)]
ORACLES = ("tokenizers", "sentencepiece", "tiktoken", "transformers", "morfessor")


def sources():
    return {path.relative_to(PACKAGE.parent): path.read_text(encoding="utf-8") for path in SOURCES}


def imports(texts):
    """Map each module to those that it imports or cimports: lazily and for type checking, too."""
    name_of = {path: ".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in texts}
    graph = {name: set() for name in name_of.values()}
    for path, text in texts.items():
        code = re.sub(r'(?s)""".*?"""', "", text)
        found = set(re.findall(r"^\s*c?import (fasttok\.[\w.]+)", code, re.M))
        for home, names in re.findall(r"^\s*from (fasttok[\w.]*) c?import (\([^)]*|.*)", code, re.M):
            members = (f"{home}.{name}" for name in re.findall(r"(?:^|[(,])\s*(\w+)", names))
            found |= {name if name in graph else home for name in members if "__version__" not in name}
        graph[name_of[path]] |= found - {name_of[path]}
    return graph


def circle(graph):
    """Return a circle among modules, or among the folders and modules that share a folder."""
    coarse = collections.defaultdict(set)
    for module, imported in graph.items():
        for other in imported:
            depth = len(list(takewhile(bool, map(operator.eq, module.split("."), other.split("."))))) + 1
            coarse[".".join(module.split(".")[:depth])].add(".".join(other.split(".")[:depth]))
    try:
        graphlib.TopologicalSorter(graph).prepare()
        # A folder's `__init__` and its modules are covered above.
        siblings = {
            one: {two for two in others if two.count(".") == one.count(".")} for one, others in coarse.items()
        }
        graphlib.TopologicalSorter(siblings).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def upward(graph):
    """List the imports from a later layer. The layers are the manual's, so that it cannot drift."""
    page = (support.ROOT / "docs" / "internals" / "how-it-works.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\d+) \| (.*?) \|", page, re.MULTILINE)
    layer_of = {name: int(layer) for layer, names in rows for name in re.findall(r"`(\w+)`", names)}

    def layer(module):
        return math.inf if module in ("fasttok", "fasttok.__main__") else layer_of[module.split(".")[1]]

    return [(one, two) for one, imported in graph.items() for two in imported if layer(two) > layer(one)]


def test_imports_run_one_way():
    graph = imports(sources())
    assert (circle(graph), upward(graph)) == (None, [])


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("_base/checks.py", "from fasttok._base.threads import count_threads"),
        ("_spec/spec.py", "def lazy():\n    from fasttok._formats import fingerprints"),
        ("_core/bpe/pairs.pxd", "from fasttok._core.bpe.merge cimport (\n    merge,\n)"),
        ("_core/common/radix.pxd", "cimport fasttok._core.wordpiece.cover"),
    ],
)
def test_a_planted_circle_is_found(file, line):
    texts = sources()
    texts[Path("fasttok", file)] += f"\n{line}\n"
    assert circle(imports(texts))


def test_only_the_adapter_imports_a_reference_library():
    pattern = re.compile(
        rf"^\s*(?:from|import) (?:{'|'.join(ORACLES)})\b|import_extra\(\"(?:{'|'.join(ORACLES)})", re.M
    )
    users = {path.name for path in SOURCES if pattern.search(path.read_text(encoding="utf-8"))}
    assert (
        users <= {"transformers_view.py", "__init__.py", "auto_tokenizer.py"}
        and "transformers_view.py" in users
    )


def test_every_kernel_has_a_stub():
    assert [path.name for path in PACKAGE.rglob("*.pyx") if not path.with_suffix(".pyi").exists()] == []


def test_importing_the_package_loads_no_heavy_dependency(tmp_path):
    code = "import sys, fasttok; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path).split())
    heavy = {"huggingface_hub", "jinja2", "regex", "google", "tqdm", "zstandard", "pyarrow", *ORACLES}
    assert loaded & heavy == set()
