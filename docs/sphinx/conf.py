"""The settings of the site. `make docs` builds it from the repository's root, so links are those of the plain files."""

import sys
from pathlib import Path

import minstats

sys.path.insert(0, str(Path(__file__).parent))

from definitions import linkcode_resolve  # noqa: F401

project, release = "minstats", minstats.__version__
root_doc = "README"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "docs/*.md",
    "docs/reference/*.rst",
    "tutorials/*.md",
    "tutorials/lessons/glossary.md",
    "tutorials/outputs/*.ipynb",
]
exclude_patterns = [".*", "build", "runs"]  # These need not even be searched.
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.linkcode",
    "sphinx.ext.napoleon",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",  # It puts MathJax into the site, so equations need no network.
    "sphinx_copybutton",
    "contents",
    "lessons",
    "pictures",
    "reference",
    "source_files",
]

nb_execution_mode = "off"  # The notebooks hold their outputs, and `make lessons` runs them.
myst_enable_extensions = ["dollarmath", "html_image"]
myst_dmath_double_inline = True  # As in Jupyter, $$ may stand within a paragraph.
myst_heading_anchors = 4
highlight_language = "text"
smartquotes_action = "D"  # Dashes only. A quoted value stays as it is typed in Python.

default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # The docstrings give the types in words.
autosummary_generate = False
napoleon_custom_sections = [("Attributes", "params_style")]  # The usual style loses the underscore of `net_`.
napoleon_use_param = napoleon_use_rtype = False  # Parameters that share a description then share a line.
toc_object_entries_show_parents = "hide"

copybutton_selector = ":not(.output) > .highlight pre"  # Not what a lesson's cell printed.
copybutton_prompt_text = r">>> |\.\.\. "  # Of an example with prompts, only the code after them is copied.
copybutton_prompt_is_regexp = True

html_theme = "furo"
html_title = f"minstats {release}"
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False
html_static_path, html_css_files = ["static"], ["site.css"]
html_js_files = ["scrolling.js"]
html_search_scorer = str(Path(__file__).with_name("search.js"))
html_extra_path = ["index.html"]
