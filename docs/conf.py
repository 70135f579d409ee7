"""The manual as a site: ``sphinx-build -W docs build/site``.

The pages are plain Markdown, with nothing in them that only Sphinx can read. What it needs is added here: the
sidebar comes from the tables of index.md, and the reference from the docstrings and the commands' parser.
"""

import inspect
import re
import shutil
from pathlib import Path

import fasttok

project = "fasttok"
release = fasttok.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx_argparse_cli",
    "sphinx_copybutton",
]
myst_heading_anchors = 3
smartquotes = False  # They would turn "--eos" into a dash and a word.
default_role = "literal"

autodoc_default_options = {
    "members": True,
    "special-members": "__call__",
    "inherited-members": "object,Mapping,MutableMapping,UserDict,BaseException,tuple",
}
autodoc_member_order = "groupwise"
autodoc_typehints = "none"  # The docstrings give the types, without the private aliases.
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"fasttok {release}"
html_show_copyright = False
html_static_path = ["static"]
html_css_files = ["site.css"]
copybutton_prompt_text = r">>> |\.\.\. |\$ "
copybutton_prompt_is_regexp = True
copybutton_line_continuation_character = "\\"

ROW = re.compile(r"^\| (`fasttok[. ](\w+)`)", re.MULTILINE)  # of a table, which begins with a name or command
GENERATED = Path(__file__).parent / "reference" / "generated"
FLAGS_PAGE = """
.. sphinx_argparse_cli::
   :module: fasttok._cli
   :func: build_parser
   :title: Every command's flags
   :usage_width: 80
   :group_title_prefix:
   :group_sub_title_prefix:
"""


def page(name):
    """Return the page of a public module, class or function."""
    value, title = getattr(fasttok, name), f"fasttok.{name}"
    kind = "module" if inspect.ismodule(value) else "class" if inspect.isclass(value) else "function"
    return f"{title}\n{'=' * len(title)}\n\n.. auto{kind}:: {title}\n"


def write_reference(app):
    shutil.rmtree(GENERATED, ignore_errors=True)
    GENERATED.mkdir()
    (GENERATED / "flags.rst").write_text(FLAGS_PAGE, encoding="utf-8")
    for name in fasttok.__all__:
        (GENERATED / f"{name}.rst").write_text(page(name), encoding="utf-8")


def toctree(pages, caption=None):
    options = [":hidden:", *([f":caption: {caption}"] if caption else [])]
    return "\n".join(["", "```{toctree}", *options, *pages, "```", ""])


def add_navigation(app, name, source):
    """Add the sidebar's entries, and link the names in a reference page's tables to their own pages."""
    if name == "index":
        for group in source[0].split("\n## ")[1:]:
            pages = re.findall(r"^\| \[.+?\]\((.+?)\.md\)", group, re.MULTILINE)
            source[0] += toctree(pages, caption=group.splitlines()[0])
    elif name == "reference/api":
        pages = [f"generated/{match[2]}" for match in ROW.finditer(source[0])]
        source[0] = ROW.sub(r"| [\1](generated/\2.rst)", source[0]) + toctree(pages)
    elif name == "reference/commands":
        source[0] = ROW.sub(r"| [\1](#fasttok-\2)", source[0]) + toctree(["generated/flags"])


def setup(app):
    app.connect("builder-inited", write_reference)
    app.connect("source-read", add_navigation)
