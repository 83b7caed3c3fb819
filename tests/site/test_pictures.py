"""Every picture is described in words, and opens at full size."""

import pytest


@pytest.fixture
def pictures(contents):
    found = [(page, picture) for page, content in contents.items() for picture in content["pictures"]]
    assert len(found) > 30
    return found


def test_every_picture_is_described(pictures):
    # Where it has no description, Sphinx gives the file's path, which is one word.
    assert [(page, picture["alt"]) for page, picture in pictures if len(picture["alt"].split()) < 4] == []


def test_every_picture_links_to_its_file(pictures):
    assert [(page, picture["file"]) for page, picture in pictures if picture["link"] != picture["file"]] == []
