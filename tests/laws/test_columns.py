"""A column that says nothing changes no other channel, whatever its name, its type or its gaps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minstats as ms
from tests.laws.studies import ESTIMATORS, fitted, net_input, studies, tiny_settings

pytestmark = pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")
NAMES = st.sampled_from(["qc", "size>=5", "test=other", "a=b=c", "CD4=high", "total", "größe (µm)"])
NOISE = {
    "numbers": lambda rng, n: rng.normal(size=n).round(3),
    "flags": lambda rng, n: (rng.random(n) < 0.1).astype(int),
    "a constant": lambda rng, n: np.full(n, 5),
    "one word": lambda rng, n: np.full(n, "blurred"),
    "words": lambda rng, n: rng.choice(["red", "green", "blue", "grey", "a=1"], n),
    "free text": lambda rng, n: np.array([f"note {i}" for i in rng.permutation(n)]),
    "dates": lambda rng, n: np.datetime64("2024-01-01") + rng.integers(9, size=n).astype("timedelta64[D]"),
}
TEXT = ("one word", "words", "free text", "dates")


@pytest.mark.parametrize("task", ESTIMATORS)
@settings(max_examples=20)
@given(data=st.data(), chosen=tiny_settings(), name=NAMES, kind=st.sampled_from(list(NOISE)), as_file=st.booleans())
def test_a_column_of_noise_changes_no_other_channel(tmp_path_factory, task, data, chosen, name, kind, as_file):
    table = data.draw(studies(task)).table
    rng = np.random.default_rng(len(table))
    # Training refuses numbers that are over a fifth empty, unless the column is empty throughout.
    gaps = data.draw(st.sampled_from([0, 0.1, 0.5, 0.9, 1] if kind in TEXT else [0, 0.1, 1]))
    noise = pd.Series(NOISE[kind](rng, len(table))).mask(rng.permutation(len(table)) < gaps * len(table))
    noisy = table.copy()
    noisy.insert(data.draw(st.integers(0, table.shape[1])), name, noise)

    inputs, folder = [], tmp_path_factory.mktemp("tables")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MINSTATS_CACHE", str(folder / "cache"))
        for source in (table, noisy):
            if as_file:
                source.to_csv(folder / "study.csv", index=False)
            dataset = ms.load_dataset(folder / "study.csv" if as_file else source, set_column="patient", task=task)
            inputs.append(net_input(fitted(task, chosen, dataset), dataset.train.clouds))
    without, beside = inputs
    for channel, values in without.items():
        np.testing.assert_allclose(beside[channel], values, atol=1e-5, err_msg=channel)
