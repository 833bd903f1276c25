"""The site. Its source is the whole repository, so that links work there and here alike."""

import inspect
import shutil

import survframe

NAVIGATION = {
    "Guide": [
        "data",
        "validation",
        "designs",
        "recipes",
        "plots",
        "gallery",
        "scale",
        "scikit-learn",
    ],
    "Measures": ["concordance", "auc", "calibration", "accuracy", "curves", "models", "subgroups"],
    "Notebooks": ["../notebooks/getting_started", "../notebooks/*"],
    "Reference": ["reference", "definitions", "coverage", "speed", "contributing", "../CHANGELOG"],
}

project, release = "survframe", survframe.__version__
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "notebooks/*.ipynb"]
exclude_patterns = [".*", "build"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
nb_execution_mode = "off"
myst_heading_anchors = 3
smartquotes = False
default_role = "py:obj"
autodoc_typehints = "none"
napoleon_use_param = False
toc_object_entries_show_parents = "hide"
html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = html_copy_source = False


def navigation():
    for caption, pages in NAVIGATION.items():
        paths = "\n".join(
            page.removeprefix("../") if "/" in page else f"docs/{page}" for page in pages
        )
        yield f"```{{toctree}}\n:caption: {caption}\n:hidden:\n:glob:\n\n{paths}\n```"


def reference():
    def section(title, directives):
        return f"## {title}\n\n```{{eval-rst}}\n" + "\n\n".join(directives) + "\n```"

    def entry(name):
        kind = "class" if inspect.isclass(getattr(survframe, name)) else "function"
        return f".. auto{kind}:: survframe.{name}"

    methods = [name for name in dir(survframe.Surv) if not name.startswith("_")]
    others = [name for name in survframe.__all__ if name not in ("Surv", "datasets")]
    yield section("Shared arguments", [".. autoclass:: survframe.Surv()"])
    yield section("Methods", (f".. automethod:: survframe.Surv.{name}" for name in methods))
    yield section("Functions and classes", map(entry, others))
    yield section("Data sets", [".. automodule:: survframe.datasets\n   :members:"])


def add_generated(app, page, source):
    """Keep Sphinx's syntax out of the pages, which are also read as plain Markdown."""
    if generate := {root_doc: navigation, "docs/reference": reference}.get(page):
        source[0] = "\n\n".join([source[0], *generate()]) + "\n"


def add_index(app, error):
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", add_generated)
    app.connect("build-finished", add_index)
