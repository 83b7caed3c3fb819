import gzip
import json
import os
import struct
from itertools import cycle

import numpy as np
import pytest

from minstats.data import load_dataset, make_shape_parts, make_shapes, read_for_prediction
from minstats.errors import MinstatsError, MinstatsWarning

ROWS = "0 0 1\n1 2 3\n"


@pytest.mark.parametrize("pattern", ["{label}/{split}/a.xyz", "{split}/{label}/a.xyz"])
def test_class_folders_with_splits(tmp_path, write, pattern):
    for label in ("cup", "bol à thé"):
        for split in ("train", "val", "Test"):
            write(pattern.format(label=label, split=split), ROWS)
    dataset = load_dataset(tmp_path)
    assert (dataset.task, dataset.channels, dataset.recipe) == ("classify", ("x", "y", "z"), {})
    for split in (dataset.train, dataset.validation, dataset.test):
        assert split.labels.tolist() == ["bol à thé", "cup"]
        assert split.clouds[0].tolist() == [[0, 0, 1], [1, 2, 3]]


@pytest.mark.parametrize("pattern", ["{}/a.xyz", "train/{}/a.xyz", "{}/train/a.xyz"])
def test_a_class_may_be_named_like_a_split(tmp_path, write, pattern):
    for label in ("bus", "car", "train"):
        write(pattern.format(label), ROWS)
    assert load_dataset(tmp_path).train.labels.tolist() == ["bus", "car", "train"]


def test_stray_files_are_no_obstacle(tmp_path, write):
    for name in ("3/a.xyz", "3/b.xyz", "40/a.xyz", "200/a.xyz"):
        write(name, ROWS)
    for name in (".DS_Store", "README.txt", "3/._a.xyz", "3/notes.txt", "40/photo.jpg", "__MACOSX/3/a.xyz"):
        write(name, "Scanned on a Monday")
    if os.name != "nt":  # There, making a link takes a privilege.
        (tmp_path / "3" / "loop").symlink_to(tmp_path)
    with pytest.warns(MinstatsWarning) as caught:
        dataset = load_dataset(tmp_path)
    assert sorted(dataset.train.labels.tolist()) == [3, 3, 40, 200]
    assert dataset.test is None
    said = " ".join(str(warning.message) for warning in caught)
    assert "photo.jpg" in said and "notes.txt" in said and "README" not in said


def test_training_does_not_read_the_test_split_nor_testing_the_training_split(tmp_path, write):
    for label in "ab":
        write(f"one/{label}/train/good.xyz", ROWS)
        write(f"one/{label}/test/bad.xyz", "")
        write(f"two/{label}/train/bad.xyz", "")
        write(f"two/{label}/test/good.xyz", ROWS)
    dataset = load_dataset(tmp_path / "one")
    assert len(dataset.train) == 2
    with pytest.raises(MinstatsError, match=r"bad\.xyz: is empty"):
        _ = dataset.test
    assert len(load_dataset(tmp_path / "two", testing=True).test) == 2


def test_columns_are_matched_by_name_across_files(tmp_path, write):
    write("a/1.csv", "x,y,heat,wet,intensity\n1,2,3,4,5\n")
    write("b/1.csv", "Wet,HEAT,Y,X\n4,3,2,1\n")
    with pytest.warns(MinstatsWarning, match="some files lack them: intensity"):
        dataset = load_dataset(tmp_path)
    assert dataset.channels == ("x", "y", "heat", "wet")
    assert [cloud.tolist() for cloud in dataset.train.clouds] == [[[1, 2, 3, 4]]] * 2


@pytest.mark.parametrize("odd", ["1 2\n", "1 2 3 4\n"])
def test_a_wrong_number_of_channels_names_the_file(tmp_path, write, odd):
    write("a/1.xyz", ROWS)
    write("b/odd.xyz", odd)
    with pytest.raises(MinstatsError, match=r"odd\.xyz:? has \d"):
        load_dataset(tmp_path)


def test_segmentation_from_a_label_column_or_a_seg_file(tmp_path, write):
    write("train/a.csv", "x,y,z,label\n0,0,1,wall\n1,2,3,7\n")
    write("train/b.xyz", ROWS)
    write("train/b.seg", "7\n8\n")
    write("test/points/c.pts", ROWS)
    write("test/points_label/c.seg", "8\n7\n9\n")
    dataset = load_dataset(tmp_path)
    assert (dataset.task, dataset.channels) == ("segment", ("x", "y", "z"))
    assert [labels.tolist() for labels in dataset.train.labels] == [["wall", "7"], ["7", "8"]]
    with pytest.raises(MinstatsError, match=r"c\.seg: holds 3 labels for 2 points"):
        _ = dataset.test


def test_class_folders_with_point_labels_need_a_task(tmp_path, write):
    for label in "ab":
        write(f"{label}/1.csv", "x,y,label\n0,0,1\n1,2,3\n")
    with pytest.raises(MinstatsError, match='`task="classify"` or `task="segment"`'):
        load_dataset(tmp_path)
    assert load_dataset(tmp_path, task="classify").train.labels.tolist() == ["a", "b"]
    assert load_dataset(tmp_path, task="segment").train.labels[0].tolist() == [1, 3]


def test_files_without_labels_say_how_to_give_some(tmp_path, write):
    write("a.xyz", ROWS)
    with pytest.raises(MinstatsError, match=r"a\.xyz: has no labels.*`label_column`"):
        load_dataset(tmp_path)


def test_groups_come_from_file_names_and_a_leak_is_mentioned(tmp_path, write):
    for name in ("a/train/cup1_scan1", "a/train/cup1_scan2", "b/train/pot_scan1", "b/test/pot_scan2"):
        write(f"{name}.xyz", ROWS)
    with pytest.warns(MinstatsWarning, match="both the train and test splits.*: pot"):
        assert load_dataset(tmp_path, groups=r"(\w+)_scan").train.groups == ["cup1", "cup1", "pot"]
    with pytest.raises(MinstatsError, match="does not match 'cup'; `groups`"):
        load_dataset(tmp_path, groups="cup")


def test_a_long_table(write):
    path = write(
        "cells.csv",
        "cell_id,Sample,donor,split,state,CD4,CD8\n"
        "1,1.10,ann,train,ill,1,2\n2,1.1,ann,train,well,3,4\n3,1.10,ann,train,ill,5,6\n4,#2,bo,test,ill,7,8\n",
    )
    with pytest.warns(MinstatsWarning, match="not used as features: cell_id"):
        dataset = load_dataset(path, set_column="sample", label_column="state", groups="donor")
    assert (dataset.task, dataset.channels) == ("classify", ("CD4", "CD8"))
    assert [cloud.tolist() for cloud in dataset.train.clouds] == [[[1, 2], [5, 6]], [[3, 4]]]
    assert (dataset.train.labels.tolist(), dataset.train.groups) == (["ill", "well"], ["ann", "ann"])
    assert dataset.test.names == [f"{path}, Sample #2"]
    with pytest.raises(MinstatsError, match=r"Sample, donor.*needs `set_column`"):
        load_dataset(path)


@pytest.mark.parametrize(
    ("labels", "outcome"),
    [
        ("3 3 40 40 3 3 40 40 200 200 3 3 3 3 200 200 40 40", "classify"),
        ("0,5 0,5 1,5 1,5 2,25 2,25", "regress"),
        ("a b a b b a", "segment"),
        ("31 31 45 45 62 62", 'pass `task="classify"` or `task="regress"`'),
        ("a a b b a b", r"set 2: has more than one label \('a', 'b'\)"),
        ("0,5 0,5 1,5 1,5 2,5 2,5 high high", "set 3: the label 'high' is not a number"),
        ("a a b NA", "classify"),
        ("a a NA NA", "set 1: has no label"),
        ("a b NA NA NA NA", "segment"),
        ("1 2 -1 -1 -1 -1", "segment"),
        ("-1 -1 1 1", "classify"),
    ],
)
def test_the_task_is_inferred_or_asked_for(write, labels, outcome):
    rows = "".join(f"{i // 2};{i};{label}\n" for i, label in enumerate(labels.split()))
    path = write("table.csv", f"set;value;label\n{rows}")
    if " " not in outcome:
        assert load_dataset(path, set_column="set").task == outcome
    else:
        with pytest.raises(MinstatsError, match=outcome):
            _ = load_dataset(path, set_column="set").train


def test_a_slip_in_a_sets_label_is_shown_when_the_task_is_given(write):
    path = write("table.csv", "set,value,label\n1,5,ill\n1,6,ILL\n")
    with pytest.raises(MinstatsError, match=r"set 1: has more than one label \('ILL', 'ill'\)"):
        _ = load_dataset(path, set_column="set", task="classify").train


def test_pointnets_hdf5_release(tmp_path, write):
    h5py = pytest.importorskip("h5py")
    points = np.arange(24, dtype=np.float32).reshape(2, 4, 3)
    write("shape_names.txt", "airplane\nbed\n")
    for name in ("train0", "train1", "test0"):
        with h5py.File(tmp_path / f"ply_data_{name}.h5", "w") as file:
            file.update(data=points, label=np.array([[1], [0]], np.uint8), normal=-points, faceId=points[..., 0])
    with pytest.warns(MinstatsWarning, match="faceId"):
        dataset = load_dataset(tmp_path)
    assert dataset.channels == ("x", "y", "z", "nx", "ny", "nz")
    assert dataset.train.labels.tolist() == ["bed", "airplane"] * 2
    np.testing.assert_array_equal(dataset.test.clouds, np.concatenate([points, -points], axis=2))


def test_the_resampled_modelnet_layout(tmp_path, write):
    for name in ("night_stand_0001", "night_stand_0002", "bed_0001"):
        write(f"{name[:-5]}/{name}.txt", "1,2,3,0,0,0\n4,5,6,0,0,0\n")
    write("modelnet40_train.txt", "night_stand_0001\nbed_0001\n")
    write("modelnet40_test.txt", "night_stand_0002\n")
    dataset = load_dataset(tmp_path)
    assert dataset.channels == ("x", "y", "z", "nx", "ny", "nz")
    assert (dataset.train.labels.tolist(), dataset.test.labels.tolist()) == (["night_stand", "bed"], ["night_stand"])


def test_shapenet_part(tmp_path, write):
    write("synsetoffset2category.txt", "Mug\t03797390\n")
    for name, split, labels in (("a", "train", "1\n2\n"), ("b", "test", "1\n3\n")):
        write(f"03797390/points/{name}.pts", ROWS)
        write(f"03797390/points_label/{name}.seg", labels)
        write(f"train_test_split/shuffled_{split}_file_list.json", json.dumps([f"shape_data/03797390/{name}"]))
    dataset = load_dataset(tmp_path)
    assert (dataset.train.labels[0].tolist(), dataset.train.categories) == ([36, 37], ["Mug"])
    assert dataset.label_names[37] == "Mug/2"
    with pytest.raises(MinstatsError, match=r"b\.seg: .*not one of its category's 2 parts"):
        _ = dataset.test


def test_mnist_gives_inked_pixels_upright(tmp_path, write):
    images = bytes([255, 0, 0, 0, 0, 51, 0, 255])
    for prefix, pixels in (("train", images), ("t10k", images[:-1])):
        write(f"{prefix}-images-idx3-ubyte.gz", gzip.compress(struct.pack(">4I", 0x803, 2, 2, 2) + pixels))
        write(f"{prefix}-labels-idx1-ubyte", struct.pack(">2I", 0x801, 2) + bytes([7, 1]))
    dataset = load_dataset(tmp_path)
    assert dataset.train.labels.tolist() == [7, 1]
    np.testing.assert_allclose(dataset.train.clouds[0], [[-1, 1, 1]])
    np.testing.assert_allclose(dataset.train.clouds[1], [[1, 1, 0.2], [1, -1, 1]])
    with pytest.raises(MinstatsError, match=r"t10k-images.*truncated"):
        _ = dataset.test


def test_cifar10_gives_coloured_pixels(tmp_path, write):
    for i in range(1, 6):
        write(f"data_batch_{i}.bin", bytes([i]) + bytes([10] * 1024 + [20] * 1024 + [30] * 1024))
    train = load_dataset(tmp_path).train
    assert train.labels.tolist() == ["automobile", "bird", "cat", "deer", "dog"]
    assert train.clouds[0][[0, 31, -1]].tolist() == [[x, y, 10, 20, 30] for x, y in ((-1, 1), (1, 1), (1, -1))]
    assert load_dataset(tmp_path, features=["blue", "x"]).train.clouds[0][0].tolist() == [30, -1]


def test_digits():
    dataset = load_dataset("digits")
    assert (len(dataset.train), len(dataset.test)) == (1438, 359)
    assert set(dataset.test.labels) == set(range(10))


def test_shapes_are_seeded_and_fill_the_unit_sphere():
    shapes = make_shapes(16, points=50, seed=3)
    assert len(set(shapes.labels)) == 8
    np.testing.assert_allclose(np.linalg.norm(shapes.clouds, axis=2).max(axis=1), 1)
    np.testing.assert_array_equal(shapes.clouds, make_shapes(16, points=50, seed=3).clouds)
    assert not np.array_equal(shapes.clouds, make_shapes(16, points=50, seed=4).clouds)


def test_a_tables_top_is_above_its_legs():
    shapes = make_shape_parts(5)
    at = shapes.categories.index("table")
    heights, parts = shapes.clouds[at][:, 2], shapes.labels[at]
    assert heights[parts == "table/top"].min() > np.median(heights[parts == "table/leg"])


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(MinstatsError, match=r"shapez: no such file.*shapes, shape-parts"):
        load_dataset("shapez")


FUZZED = {
    "long table": {"table.csv": b"set,split,label,a,b\n1,train,ill,1,2\n1,train,ill,3,4\n2,train,well,5,6\n"},
    "seg files": {"a.pts": ROWS.encode(), "a.seg": b"1\n2\n", "b.pts": ROWS.encode(), "b.seg": b"2\n1\n"},
    "resampled": {
        "modelnet40_train.txt": b"bed_0001\ncup_0001\n",
        "modelnet40_test.txt": b"bed_0001\n",
        "bed/bed_0001.txt": b"1,2,3,0,0,1\n4,5,6,0,1,0\n",
        "cup/cup_0001.txt": b"3,2,1,0,0,1\n6,5,4,0,1,0\n",
    },
    "shapenet": {
        "synsetoffset2category.txt": b"Mug\t03797390\n",
        "03797390/points/a.pts": ROWS.encode(),
        "03797390/points_label/a.seg": b"1\n2\n",
        "train_test_split/shuffled_train_file_list.json": b'["shape_data/03797390/a"]',
    },
    "mnist": {
        "train-images-idx3-ubyte": struct.pack(">4I", 0x803, 2, 2, 2) + bytes(range(1, 9)),
        "train-labels-idx1-ubyte": struct.pack(">2I", 0x801, 2) + bytes([7, 1]),
    },
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("layout", FUZZED)
def test_a_damaged_data_set_gives_labelled_points_or_one_line(tmp_path, write, damage, layout):
    def load(folder, files):
        for name, content in files.items():
            write(f"{folder}/{name}", content)
        if layout == "long table":
            return load_dataset(tmp_path / folder / "table.csv", set_column="set").train
        return load_dataset(tmp_path / folder).train

    files = FUZZED[layout]
    assert len(load("whole", files))
    for trial, name in zip(range(80), cycle(files)):
        try:
            train = load(str(trial), files | {name: damage(files[name])})
        except MinstatsError as error:
            assert str(error).startswith(str(tmp_path)) and "\n" not in str(error)
        else:
            assert len(train.labels) == len(train.clouds) > 0
            assert all(np.isfinite(cloud).all() for cloud in train.clouds)


@pytest.mark.parametrize("suffix", ["npz", "h5"])
def test_a_stack_takes_groups_and_column_names(tmp_path, suffix):
    arrays = {"points": np.ones((3, 2, 3)), "normals": np.ones((3, 2, 3)), "labels": [0, 1, 0], "donor": [7, 7, 9]}
    for path in (tmp_path / f"train.{suffix}", tmp_path / f"test.{suffix}"):
        if suffix == "npz":
            np.savez(path, **arrays)
        else:
            with pytest.importorskip("h5py").File(path, "w") as file:
                file.update(arrays)
    dataset = load_dataset(tmp_path, groups="Donor", columns=["u", "v", "w"])
    assert (dataset.train.groups, dataset.channels) == (["7", "7", "9"], ("nx", "ny", "nz", "u", "v", "w"))
    with pytest.warns(MinstatsWarning, match="both the train and test splits.*: 7, 9"):
        _ = dataset.test
    with pytest.raises(MinstatsError, match=r"no array 'nonsense'.*`groups`"):
        load_dataset(path, groups="nonsense")


def test_an_option_that_a_layout_cannot_obey_is_refused(tmp_path, write):
    path = write("a/1.csv", "s,x,y,label\n1,2,3,a\n")
    for source, options in ((path, {"set_column": "s"}), (path.parent, {})):
        with pytest.raises(MinstatsError, match=r"names its own columns.*`columns`"):
            load_dataset(source, columns=["s", "u", "v", "label"], **options)
    for testing in (False, True):
        with pytest.raises(MinstatsError, match="fixed layout"):
            load_dataset("shapes", groups="donor", testing=testing)


def test_the_outermost_of_nested_folders_are_classes_only_if_the_user_says_so(tmp_path, write):
    for area in ("Area_1", "Area_2"):
        write(f"{area}/office/office.txt", ROWS)
        write(f"{area}/office/Annotations/wall_1.txt", ROWS)
    for options in ({}, {"task": "segment"}):
        with pytest.raises(MinstatsError, match=r"make each scene one file|has no labels"):
            _ = load_dataset(tmp_path, **options).train
    assert set(load_dataset(tmp_path, task="classify").train.labels) == {"Area_1", "Area_2"}


def test_folders_do_not_silently_replace_the_files_own_labels(tmp_path, write):
    for site in ("north", "south"):
        for label in ("oak", "ash"):
            write(f"{site}/{label}.csv", f"x,y,label\n1,2,{label}\n")
    with pytest.raises(MinstatsError, match="both a folder for each class and a label"):
        load_dataset(tmp_path)
    assert set(load_dataset(tmp_path, label_column="label").train.labels) == {"oak", "ash"}


def test_shapenet_part_in_hdf5_keeps_its_categories(tmp_path, write):
    h5py = pytest.importorskip("h5py")
    write("all_object_categories.txt", "Airplane\t02691156\nBag\t02773838\n")
    with h5py.File(tmp_path / "ply_data_train0.h5", "w") as file:
        file.update(data=np.ones((2, 2, 3)), label=[[1], [0]], pid=[[4, 5], [0, 3]])
    dataset = load_dataset(tmp_path)
    assert (dataset.train.categories, dataset.label_names[5], dataset.recipe["up"]) == (
        ["Bag", "Airplane"],
        "Bag/2",
        "y",
    )
    with pytest.warns(MinstatsWarning, match="not used as features: pid"):
        classified = load_dataset(tmp_path, task="classify").train
    assert (classified.labels.tolist(), classified.categories) == (["Bag", "Airplane"], None)


def test_scanobjectnn_gives_one_variant_with_its_splits(tmp_path):
    h5py = pytest.importorskip("h5py")
    for name, count in (("training_objectdataset", 4), ("test_objectdataset", 2), ("test_objectdataset_norot", 6)):
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file.update(data=np.ones((count, 2, 3)), label=np.arange(count) % 2)
    with pytest.warns(MinstatsWarning, match="another variant.*norot"):
        dataset = load_dataset(tmp_path)
    assert (len(dataset.train), len(dataset.test)) == (4, 2)


@pytest.mark.parametrize(
    ("name", "content"),
    [("Mavericks_classes_9.txt", "Unclassified 0\nRoad_markings 1\n"), ("legend.csv", "id,name\n0,wall\n1,roof\n")],
)
def test_a_list_of_class_names_beside_the_tiles_is_skipped(tmp_path, write, name, content):
    for tile in ("labelled_1", "labelled_2"):
        write(f"{tile}.txt", "x y z label\n0 0 1 wall\n1 2 3 roof\n2 2 3 roof\n")
    write(name, content)
    with pytest.warns(MinstatsWarning, match=f"lists of names: {name}$"):
        assert len(load_dataset(tmp_path).train) == 2


def test_a_stack_loses_its_missing_returns_with_their_labels(tmp_path):
    points = np.ones((2, 3, 3))
    points[0, 1] = points[1, :2] = np.nan
    np.savez(tmp_path / "a.npz", points=points, labels=[[1, 2, 3], [4, 5, 6]])
    with pytest.warns(MinstatsWarning, match="dropped 1 of 3 points.*1 more such"):
        assert [labels.tolist() for labels in load_dataset(tmp_path / "a.npz").train.labels] == [[1, 3], [6]]
    with pytest.warns(MinstatsWarning, match="dropped 3 of 6 points"):
        assert [len(cloud) for cloud in read_for_prediction(tmp_path / "a.npz", ["x", "y", "z"])[0]] == [2, 1]
