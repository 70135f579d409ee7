"""Imports go one way, as docs/architecture.md shows."""

import re
import subprocess
import sys

import support

PACKAGE = support.ROOT / "fasttok"
SOURCES = [path for pattern in ("*.py", "*.pyx", "*.pxd") for path in PACKAGE.rglob(pattern)]
ORACLES = ("tokenizers", "sentencepiece", "tiktoken", "transformers", "morfessor")

# The only places that reach to a later layer, each on first use.
EXCEPTIONS = {
    ("_tokenizer/base.py", "_training"),
    ("models/_bpe.py", "_formats"),
    ("models/_wordpiece.py", "_formats"),
}


def layers():
    """Read the table in the manual, so that it cannot drift from the code."""
    page = (support.ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\d) \| (.*?) \|", page, re.MULTILINE)
    return {name: int(layer) for layer, names in rows for name in re.findall(r"`(\w+)`", names)}


def imported_parts(path):
    """Yield the parts of the package that a file imports or cimports, other than for type checking."""
    text = re.sub(r"^if TYPE_CHECKING:\n(?:(?:    .*)?\n)+", "", path.read_text(encoding="utf-8"), flags=re.M)
    yield from re.findall(r"^\s*(?:from|c?import) fasttok\.(\w+)", text, re.MULTILINE)
    for names in re.findall(r"^\s*from fasttok import (.*)", text, re.MULTILINE):
        yield from (name.split()[0] for name in names.split(","))


def test_no_module_imports_from_a_later_layer():
    layer_of, upward = layers(), set()
    for path in SOURCES:
        relative = path.relative_to(PACKAGE)
        part = relative.parts[0].removesuffix(".py")
        if not part.startswith("__"):
            names = [name for name in imported_parts(path) if name != "__version__"]
            upward |= {(relative.as_posix(), name) for name in names if layer_of[name] > layer_of[part]}
    assert upward == EXCEPTIONS


def test_only_the_adapter_imports_a_reference_library():
    pattern = re.compile(
        rf"^\s*(?:from|import) (?:{'|'.join(ORACLES)})\b|import_extra\(\"(?:{'|'.join(ORACLES)})", re.M
    )
    users = {path.name for path in SOURCES if pattern.search(path.read_text(encoding="utf-8"))}
    assert users <= {"adapter.py", "__init__.py"} and "adapter.py" in users


def test_every_kernel_has_a_stub():
    assert [path.name for path in PACKAGE.rglob("*.pyx") if not path.with_suffix(".pyi").exists()] == []


def test_importing_the_package_loads_no_heavy_dependency(tmp_path):
    code = "import sys, fasttok; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path).split())
    heavy = {"huggingface_hub", "jinja2", "regex", "google", "tqdm", "zstandard", "pyarrow", *ORACLES}
    assert loaded & heavy == set()
