"""Sphinx settings for ``make site``. The source folder is the top of the repository."""

import json
import shutil
from pathlib import Path

project = html_title = "urysohn-nb"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx-mathjax-offline"]
root_doc = "README"
include_patterns = [
    "README.md",
    "docs",
    "docs/*.md",
    "docs/*.rst",
    "notebooks",
    "notebooks/*.ipynb",
]
default_role = "literal"

html_theme = "furo"
html_copy_source = html_show_copyright = False
myst_enable_extensions = ["amsmath", "dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 4
nb_execution_mode = "off"

_ROUTING = ", ".join(f"set_{name}_request" for name in ("fit", "partial_fit", "predict", "score"))
autodoc_default_options = {"members": True, "member-order": "bysource", "exclude-members": _ROUTING}
autodoc_typehints = "none"
napoleon_use_ivar = True

CONTENTS = """

```{toctree}
:caption: Course
:glob:
:hidden:

notebooks/*
```

```{toctree}
:caption: Manual
:glob:
:hidden:

docs/*
```
"""


def fold_solutions(notebook):
    """A page cannot check an answer, so checks go, and solutions open on a click."""
    for cell in notebook["cells"]:
        tags = cell["metadata"].get("tags", [])
        if "check" in tags:
            tags.append("remove-cell")
        elif "solution" in tags and cell["cell_type"] == "code":
            tags += ["hide-input", "remove-output"]
            cell["metadata"]["mystnb"] = {"code_prompt_show": "Show the solution"}
        elif "solution" in tags:
            opening = "<details><summary>Show the explanation</summary>\n\n"
            cell["source"] = [opening, *cell["source"], "\n\n</details>"]
    return notebook


def prepare(app, name, source):
    if name == root_doc:
        source[0] += CONTENTS
    elif name.startswith("notebooks/"):
        text = source[0].replace("choose Run ▸ Run All Cells", "open the chapter in JupyterLab")
        source[0] = json.dumps(fold_solutions(json.loads(text)))


def add_index(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", prepare)
    app.connect("build-finished", add_index)
