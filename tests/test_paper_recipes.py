"""The runner of the paper's experiments, on generated shapes."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import minstats as ms
from benchmarks.paper import report, run
from benchmarks.paper.recipes import ALL_DATA, COMMON, RECIPES, Recipe, naive_resnet18
from minstats.data import Dataset, make_shapes
from minstats.data.named.recipes import RECIPES as DATA_SETS


@pytest.mark.parametrize("name", ["ablation-max", "robustness-deepsets"])
def test_a_run_writes_its_result_once(name, tmp_path, monkeypatch):
    loaders = {"train": lambda: make_shapes(16, points=32, seed=0), "test": lambda: make_shapes(32, points=32, seed=1)}
    monkeypatch.setattr(ms, "load_dataset", lambda _: Dataset("shapes", "classify", ("x", "y", "z"), loaders))
    recipe = replace(RECIPES[name], settings=RECIPES[name].settings | {"epochs": 1, "width": 2})
    monkeypatch.setitem(RECIPES, name, recipe)
    result = run.run(name, 0, None, tmp_path)
    assert result["test sets"] == 32
    assert all(result[probe] for probe in recipe.probes)

    monkeypatch.delattr("minstats.estimators.estimator.Estimator.fit")
    assert run.run(name, 0, None, tmp_path) == result
    recipe.settings["epochs"] = 2
    with pytest.raises(ms.MinstatsError, match="other settings"):
        run.run(name, 0, None, tmp_path)


def test_a_recipe_that_holds_nothing_out_trains_on_the_validation_split_and_never_on_test(tmp_path, monkeypatch):
    sizes = {"train": 16, "validation": 8, "test": 32}
    loaders = {split: partial(make_shapes, n, points=32, seed=n) for split, n in sizes.items()}
    monkeypatch.setattr(ms, "load_dataset", lambda _: Dataset("shapes", "classify", ("x", "y", "z"), loaders))
    monkeypatch.setitem(RECIPES, "all", Recipe("shapes", ALL_DATA | {"epochs": 1, "width": 2}))
    fit, seen = ms.SetClassifier.fit, []

    def counting(self, clouds, *arguments, **options):
        seen.append(len(clouds))
        return fit(self, clouds, *arguments, **options)

    monkeypatch.setattr(ms.SetClassifier, "fit", counting)
    assert run.run("all", 0, None, tmp_path)["validation"] is None
    assert seen == [24]


def test_the_naive_net_normalises_each_global_branch():
    net = naive_resnet18(3, 4, rng=np.random.default_rng(0), width=2, combine="sum")
    net(ms.Sets.of(make_shapes(8, points=32, seed=0).clouds), training=True)
    moved = [mean.any() for name, mean in net.state().items() if name.endswith("global_norm.mean")]
    assert moved == [True] * 17


def test_the_published_figures_come_from_the_recipes_as_they_stand():
    runs = report.published_runs()
    for name, results in runs.items():
        recipe = RECIPES[name]
        for result in results:
            settings = COMMON | DATA_SETS[recipe.data] | recipe.settings
            now = ms.SetClassifier(**settings, seed=result["seed"]).settings.portable()
            if result["version"] == ms.__version__:
                assert result["settings"] == now, result["command"]
            else:  # That version had other settings and defaults. One that records no `neighbours` had none.
                then = {"neighbours": []} | result["settings"]
                assert all(then[name] == now[name] for name in recipe.settings), result["command"]
    assert runs
    page = report.RESULTS_PAGE.read_text("utf-8")
    for text in (report.benchmarks(runs), report.recipes(runs), report.ablation(runs), report.robustness(runs)):
        assert text in page
