"""A cytometry study, molecules and a survey, each from its own kind of files to an explained answer."""

import csv
import json
from pathlib import Path

import laspy
import numpy as np
import pytest

import minstats as ms
from minstats.data import cut_into_tiles
from minstats.estimators.tasks.scenes import Tiling, blended


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def metrics_of(name):
    return json.loads(Path("runs", name, "metrics.json").read_text())


def test_cytometry(minstats):
    import flowio

    rng, lines = np.random.default_rng(0), ["sample,diagnosis,donor,age,sex"]
    Path("blood").mkdir()
    for i in range(24):
        cells = rng.normal(100, 10, (80, 3))
        cells[: 20 * (i // 2 % 2), 1] += 60
        with open(f"blood/s{i}.fcs", "wb") as file:
            flowio.create_fcs(file, cells.ravel().tolist(), ["FL1", "FL2", "FL3"], ["CD3", "=CD34", "CD45"])
        lines.append(f"s{i},{['well', 'ill'][i // 2 % 2]},d{i // 2},{rng.integers(20, 80)},{rng.choice(['f', 'm'])}")
    Path("blood/sheet.csv").write_text("\n".join(lines))

    sheet = ["--labels", "blood/sheet.csv"]
    train = ["train", "blood", *sheet, "--groups", "donor", "--covariates", "age,sex", "--epochs", 4, "--width", 16]
    result = minstats(*train)
    metrics, held_out = metrics_of("blood"), rows_of("runs/blood/held_out.csv")
    assert (metrics["split"], metrics["count"], len(held_out)) == ("cross-validation", 24, 24)
    assert metrics["intervals"]["accuracy"][0] < 0.9 <= metrics["accuracy"] <= metrics["baseline"]["accuracy"]
    assert "does not beat its baseline" in result.out and minstats(*train, "--resume").out == result.out
    assert len({(int(Path(row["set"]).stem[1:]) // 2, row["fold"]) for row in held_out}) == 12
    assert all((float(row["probability_ill"]) > 0.5) == (row["prediction"] == "ill") for row in held_out)

    assert "--labels names a sheet" in minstats("predict", "runs/blood", "blood/s2.fcs").errors()[0]
    assert [r["label"] for r in minstats("predict", "runs/blood", "blood", *sheet, "--json").objects()].count(
        "ill"
    ) == 12
    assert minstats("evaluate", "runs/blood", "blood", "--json").objects()[0]["accuracy"] == 1

    (ranking,) = minstats("explain", "runs/blood", "blood", *sheet, "--json").objects()
    assert next(iter(ranking["channels"])) == "=CD34" and rows_of("explanations/channels.csv")[0]["channel"] == "'=CD34"
    shares = [float(row["attribution"]) for row in rows_of("explanations/s2.explained.csv")]
    assert len(shares) == 80 and np.argmax(shares) < 20
    assert Path("explanations/explanation.png").read_bytes().startswith(b"\x89PNG")


def test_molecules(minstats):
    rng, lines = np.random.default_rng(0), ["name,energy,carbons,split"]
    Path("molecules").mkdir()
    for i in range(100):
        elements = rng.choice(list("CHO"), rng.integers(3, 10))
        atoms = "".join(f"{element} {' '.join(map(str, rng.normal(0, 2, 3)))}\n" for element in elements)
        Path(f"molecules/{i:03}.xyz").write_text(f"{len(elements)}\n\n{atoms}")
        energy = sum({"C": -100.5, "H": -30, "O": -70}[element] for element in elements)
        lines.append(f"{i},{energy},{np.sum(elements == 'C')},{'test' if i % 5 == 0 else 'train'}")
    Path("energies.csv").write_text("\n".join(lines))

    options = ["--labels", "energies.csv", "--label-column", "energy,carbons", "--epochs", 12, "--width", 16]
    assert "carbons: MAE" in minstats("train", "molecules", *options).out
    metrics = metrics_of("molecules")
    assert (metrics["split"], metrics["count"]) == ("test", 20) and metrics["r2"] > 0.9
    assert list(rows_of("runs/molecules/held_out.csv")[0])[-2:] == ["prediction_energy", "prediction_carbons"]
    (again,) = minstats("evaluate", "runs/molecules", "molecules", *options[:2], "--json").objects()
    assert again["r2"] == pytest.approx(metrics["r2"])

    Path("new.xyz").write_text("3\n\nC 0 0 0\nH 0 0 1\nSe 1 0 0\n")
    result = minstats("predict", "runs/molecules", "new.xyz", "--json", "--out", "out")
    assert "'Se'" in result.err and list(result.objects()[0]["label"]) == ["energy", "carbons"]
    assert "label_carbons" in rows_of("out/predictions.csv")[0]
    (ranking,) = minstats("explain", "runs/molecules", "molecules/001.xyz", "--target", "carbons", "--json").objects()
    assert next(iter(ranking["channels"])).startswith("element=")


def survey(path, width, point_format=6):
    """Ground on hills, class 2, with points of class 5 above it: height tells them apart only locally."""
    rng, n = np.random.default_rng(width), width * width
    x, y, is_tree = *rng.uniform(0, width, (2, n)), rng.random(n) < 0.4
    las = laspy.create(point_format=point_format, file_version="1.4" if point_format > 5 else "1.2")
    las.header.offsets, las.header.scales = [5e5, 54e5, 0], [0.01] * 3
    las.x, las.y, las.z = x + 5e5, y + 54e5, 8 * np.sin(x / 30) + y / 8 + is_tree * rng.uniform(2, 6, n)
    las.classification, las.intensity, las.withheld = (
        np.where(is_tree, 5, 2),
        rng.integers(99, size=n),
        np.arange(n) == 3,
    )
    las.return_number = las.number_of_returns = np.ones(n, int)
    las.vlrs.append(laspy.VLR("LASF_Projection", 2112, record_data=b'PROJCS["grid"]\0'))
    if point_format > 5:
        las.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("mine", 1, record_data=b"kept")])
    las.write(path)
    return laspy.read(path)


def test_a_survey(minstats):
    pytest.importorskip("lazrs")
    survey("hills.laz", 120)
    assert minstats("train", "hills.laz", "--epochs", 3, "--width", 8).status == 0
    model, metrics = ms.load("runs/hills/model.safetensors"), metrics_of("hills")
    assert "return_number" in model.channels_ and metrics["headline"] == "pooled_miou"
    tiles = [[int(n) for n in row["set"].split()[-2:]] for row in rows_of("runs/hills/held_out.csv")]
    assert len(tiles) == 4 * len({(i // 2, j // 2) for i, j in tiles}) > 0

    for name, point_format in (("new.laz", 6), ("new.las", 1)):
        before = survey(name, 70, point_format)
        assert minstats("predict", "runs/hills", name).status == 0
        after = laspy.read(f"predictions/{name.replace('.', '.labelled.')}")
        assert np.mean(after.classification == before.classification) > 0.95
        assert after.header.are_points_compressed == name.endswith("z")
        for records in ("vlrs", "evlrs"):
            a, b = ([r.record_data_bytes() for r in getattr(las, records) or ()] for las in (before, after))
            assert a == b
        after.classification = before.classification
        assert after.points.array.tobytes() == before.points.array.tobytes()
        assert (after.header.offsets == before.header.offsets).all()

    (scores,) = minstats("evaluate", "runs/hills", "new.laz", "--json").objects()
    assert scores["intervals"]["pooled_miou"][0] < scores["pooled_miou"] >= scores["baseline"]["pooled_miou"] > 0.95
    assert minstats("explain", "runs/hills", "new.las").out.splitlines()[1].startswith("z ")


def test_a_model_of_tiles_cut_by_hand_knows_a_scene_from_a_tile_in_other_units(tmp_path):
    survey(tmp_path / "a.las", 80)
    with pytest.warns(ms.MinstatsWarning):
        whole = ms.load_dataset(tmp_path / "a.las", tile="none", features=list("xyz")).train
    tiles = cut_into_tiles(whole, 16)
    model = ms.SetSegmenter(epochs=1, width=2).fit(tiles.clouds, tiles.labels)
    assert model.tiling_.width_for(*whole.clouds[0].T[:2]) == pytest.approx(16, rel=0.05)
    assert model.tiling_.width_for(*1000 * whole.clouds[0].T[:2]) == pytest.approx(16_000, rel=0.2)
    assert model.tiling_.width_for(*1000 * tiles.clouds[0].T[:2]) == 0
    order = np.random.default_rng(0).permutation(len(whole.clouds[0]))
    p, shuffled = model.predict_proba([whole.clouds[0], whole.clouds[0][order]])
    np.testing.assert_allclose(shuffled, p[order], atol=1e-6)


def test_shapes_are_no_tiles():
    data = ms.data.make_shape_parts(40, points=128, seed=0)
    assert ms.SetSegmenter(epochs=1, width=2).fit(data.clouds, data.labels).tiling_ is None
    balls = np.random.default_rng(0).normal(size=(20, 300, 3))
    balls = balls / np.linalg.norm(balls, axis=2, keepdims=True) + 9 * balls[:, :1]
    assert ms.SetSegmenter(epochs=1, width=2).fit(balls, list(balls[..., 2] > 0)).tiling_ is None
    assert isinstance(ms.SetSegmenter(epochs=1, width=2, tile=1).fit(data.clouds, data.labels).tiling_, Tiling)


def test_tiles_that_disagree_leave_no_seam():
    rng, (x, y) = np.random.default_rng(0), np.indices((200, 200)).reshape(2, -1).astype(float)
    image = np.full(len(x), np.nan)
    for rows, scores in blended(x, y, 50, lambda tiles: [np.full((len(tile), 1), rng.random()) for tile in tiles]):
        image[rows] = scores[:, 0]
    assert np.ptp(image) > 0.5 and max(abs(np.diff(image.reshape(200, 200), axis=a)).max() for a in (0, 1)) < 0.06
