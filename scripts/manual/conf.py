"""Sphinx's settings. The site loads nothing from a network, so its mathematics is MathML."""

import re
import tomllib
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.addnodes import pending_xref

project = "capreg"
release = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))[
    "project"
]["version"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
default_role = "literal"
highlight_language = "none"
smartquotes = False  # they would turn an option's two hyphens into a dash

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False

html_theme = "furo"
html_title = f"capreg {release}"
html_math_renderer = "mathml"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False

_NAME = re.compile(r"(capreg|fit)\.([\w.]+)(\(\))?")


def _write_math(translator, node):
    is_block = isinstance(node, nodes.math_block)
    translator.body.append(convert(node.astext(), display="block" if is_block else "inline"))
    raise nodes.SkipNode


def _link_names(app, doctree):
    """Link `capreg.read` and `fit.test()` to the reference, which plain Markdown cannot do."""
    for node in list(doctree.findall(nodes.literal)):
        match = _NAME.fullmatch(node.astext())
        if match and not isinstance(node.parent, pending_xref | nodes.reference):
            target = f"{'capreg.Fit' if match[1] == 'fit' else 'capreg'}.{match[2]}"
            link = {"refdomain": "py", "reftype": "obj", "reftarget": target, "refwarn": True}
            node.replace_self(pending_xref("", node.deepcopy(), **link))


def setup(app):
    app.add_html_math_renderer("mathml", (_write_math, None), (_write_math, None))
    app.connect("doctree-read", _link_names)
