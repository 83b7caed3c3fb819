"""The site shows each lesson with its outputs. So a link to the student's unrun notebook leads there instead."""

import re

from sphinx import addnodes


def link_to_outputs(app, tree):
    for link in tree.findall(addnodes.pending_xref):
        link["reftarget"] = re.sub(r"^tutorials/lessons/(?=\d\d_)", "tutorials/outputs/", link["reftarget"])


def setup(app):
    app.connect("doctree-read", link_to_outputs)
    return {"parallel_read_safe": True}
