"""A picture shrinks to fit the screen, so each is a link to its file, where it opens at full size."""

from docutils import nodes


def link_to_files(app, tree, page):
    to_root = "../" * page.count("/")
    for picture in list(tree.findall(nodes.image)):
        if isinstance(picture.parent, nodes.reference):
            continue
        _, file = app.env.images[picture["uri"]]
        link = nodes.reference(refuri=f"{to_root}_images/{file}", internal=True, reftitle="Open at full size")
        picture.replace_self(link)
        link.append(picture)


def setup(app):
    app.connect("doctree-resolved", link_to_files)
    return {"parallel_read_safe": True}
