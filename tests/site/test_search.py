"""The search finds first what the reader meant."""

import pytest

import minstats as ms
from minstats import data, testing, transforms

MODULES = {"ms": ms, "T": transforms, "transforms": transforms, "data": data, "testing": testing}
# The search page ranks its results, and then shows them slowly. This asks only for the best of each query.
BEST = """queries => queries.map(query => {
    history.replaceState(null, "", "?q=" + query);
    return Search._performSearch(...Search._parseQuery(query)).at(-1)?.[2] ?? "";
})"""


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("ms.StatsConv", "docs/reference/layers.html#minstats.StatsConv"),
        ("ms.statsconv", "docs/reference/layers.html#minstats.StatsConv"),
        ("ms.Sets.of", "docs/reference/sets-and-statistics.html#minstats.Sets.of"),
        ("ms.transforms.Compose", "docs/reference/pipelines-and-training.html#minstats.transforms.Compose"),
        ("install", "README.html"),
        ("installation", "README.html"),
    ],
)
def test_the_first_result_with_no_server(desktop, site, query, best):
    desktop.goto((site / "docs/api.html").as_uri())
    desktop.get_by_placeholder("Search").fill(query)
    desktop.keyboard.press("Enter")
    first = desktop.locator("ul.search li a").first
    assert first.get_attribute("href", timeout=10_000).startswith(best)


@pytest.mark.parametrize("prefix", MODULES)
def test_every_public_name_finds_its_own_entry_first(desktop, prefix):
    names = sorted(set(MODULES[prefix].__all__) - {"transforms"})
    desktop.goto("search.html")
    anchors = desktop.evaluate(BEST, [f"{prefix}.{name}" for name in names])
    for name, anchor in zip(names, anchors, strict=True):
        assert anchor in [f"#{module.__name__}.{name}" for module in MODULES.values()]
