"""The manual as a site: ``sphinx-build -W docs build/site``.

The pages are plain Markdown, with nothing in them that only Sphinx can read. What it needs is added here: the
sidebar comes from the tables of index.md, and the reference from the docstrings and the commands' parser.
"""

import inspect
import re
from pathlib import Path

import fasttok
from fasttok._cli import COMMANDS

project = "fasttok"
release = fasttok.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "sphinxarg.ext",
]
myst_heading_anchors = 3
smartquotes = False  # They would turn "--eos" into a dash and a word.
default_role = "literal"
highlight_language = "python"

autodoc_default_options = {"members": True, "inherited-members": "object,Mapping,BaseException,tuple,str"}
autodoc_member_order = "groupwise"
autodoc_typehints = "none"  # The docstrings give the types, without the private aliases.
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
python_maximum_signature_line_length = 120
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"fasttok {release}"
html_show_copyright = False
html_static_path = ["static"]
html_css_files = ["site.css"]
copybutton_prompt_text = r">>> |\.\.\. |\$ "
copybutton_prompt_is_regexp = True
copybutton_line_continuation_character = "\\"

GENERATED = Path(__file__).parent / "reference" / "generated"


def page(title, body):
    return f"{title}\n{'=' * len(title)}\n\n{body}\n"


def api_pages():
    """Give each public module, class and function of `fasttok` a page."""
    for name in fasttok.__all__:
        value = getattr(fasttok, name)
        kind = "module" if inspect.ismodule(value) else "class" if inspect.isclass(value) else "function"
        yield f"api-{name}", page(f"fasttok.{name}", f".. auto{kind}:: fasttok.{name}")


def command_pages():
    for name in COMMANDS:
        options = [
            "module: fasttok._cli",
            "func: build_parser",
            "prog: fasttok",
            f"path: {name}",
            "nodefault:",
        ]
        body = ".. argparse::" + "".join(f"\n   :{option}" for option in options)
        yield f"command-{name}", page(f"fasttok {name}", body)


def write_reference(app):
    GENERATED.mkdir(exist_ok=True)
    for stale in GENERATED.iterdir():
        stale.unlink()
    for name, text in (*api_pages(), *command_pages()):
        (GENERATED / f"{name}.rst").write_text(text, encoding="utf-8")


def toctree(pages, caption=None):
    options = [":hidden:", *([f":caption: {caption}"] if caption else [])]
    return "\n".join(["", "```{toctree}", *options, *pages, "```", ""])


def add_navigation(app, name, source):
    """Add the sidebar's entries, and link the names in a reference page's tables to their own pages."""
    if name == "index":
        for group in source[0].split("\n## ")[1:]:
            pages = re.findall(r"^\| \[.+?\]\((.+?)\.md\)", group, re.MULTILINE)
            source[0] += toctree(pages, caption=group.splitlines()[0])
    elif name in ("reference/api", "reference/commands"):
        kind = "api" if name == "reference/api" else "command"
        row = re.compile(r"^\| (`fasttok[. ](\w+)`)", re.MULTILINE)
        pages = [f"generated/{kind}-{match[2]}" for match in row.finditer(source[0])]
        source[0] = row.sub(rf"| [\1](generated/{kind}-\2.rst)", source[0]) + toctree(pages)


def setup(app):
    app.connect("builder-inited", write_reference)
    app.connect("source-read", add_navigation)
