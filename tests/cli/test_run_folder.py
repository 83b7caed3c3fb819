"""What `train` does with a folder that holds a run already, or the user's files."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import trimesh


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


@pytest.fixture
def run(minstats, classifier):
    return shutil.copytree(classifier, Path("run"))


@pytest.fixture
def data(minstats, scans):
    return shutil.copytree(scans, Path("moved"))


def test_resume_accepts_the_same_data_elsewhere_and_a_default_spelled_out(minstats, run, data, quick):
    outcome = minstats("train", data, "--out", run, *quick, "--resume", "--seed", 0)
    assert outcome.status == 0 and "already finished" in outcome.err
    assert "test accuracy 100.0% on 6 sets" in outcome.out


def test_resume_accepts_moved_meshes_with_groups(minstats, quick):
    for label, extent in (("post", [1, 1, 9]), ("slab", [9, 9, 1])):
        Path("a", label).mkdir(parents=True)
        for i in range(4):
            trimesh.creation.box(np.add(extent, i / 4)).export(f"a/{label}/site{i}.off")
    options = ["--out", "run", *quick, "--epochs", 1, "--points", 32, "--groups", r"site\d", "--resume"]
    assert minstats("train", "a", *options).status == 0
    assert "already finished" in minstats("train", Path("a").rename("b"), *options).err


@pytest.mark.parametrize(
    "change",
    [
        lambda data: np.savetxt(data / "rod/train/0.xyz", 2 * np.loadtxt(data / "rod/train/0.xyz")),
        lambda data: (data / "rod/test/0.xyz").unlink(),
        lambda data: (data / "rod").rename(data / "rot"),
    ],
    ids=["size", "test split", "label"],
)
def test_resume_refuses_other_data(minstats, run, data, quick, change):
    change(data)
    outcome = minstats("train", data, "--out", run, *quick, "--resume")
    assert (outcome.status, outcome.out) == (1, "") and "that run had other data" in outcome.err


def test_resume_refuses_other_options_and_a_missing_path(minstats, run, scans, quick):
    for arguments, cause in (
        ([scans, *quick, "--features", "x,y"], "features=the default, not x,y"),
        ([scans, *quick[2:]], "epochs=3, not the default"),
        (["nowhere", *quick], "nowhere: no such file"),
    ):
        outcome = minstats("train", *arguments, "--out", run, "--resume")
        assert (outcome.status, outcome.out) == (1, "") and cause in outcome.errors()[0]


def test_bad_data_leaves_no_folder(minstats):
    assert minstats("train", "nowhere").status == 1
    assert not list(Path().iterdir())


def test_a_run_of_the_first_release_can_be_overwritten_but_not_resumed(minstats, run, scans, quick):
    for hidden in run.glob(".*"):
        hidden.unlink()
    metrics = json.loads((run / "metrics.json").read_text())
    del metrics["data_sha256"], metrics["reading"]
    (run / "metrics.json").write_text(json.dumps(metrics))
    assert minstats("predict", run, scans / "rod/test", "--out", run).status == 0
    assert "no record of its data" in minstats("train", scans, "--out", run, *quick, "--resume").err
    assert minstats("train", scans, "--out", run, *quick, "--overwrite").status == 0


def test_a_second_run_is_refused_until_the_first_is_killed(minstats, scans, quick):
    command = ["train", str(scans), "--out", "run", *quick]
    # The first run stands still where it would start to train.
    script = "import sys, minstats as ms, minstats.cli\n"
    script += "ms.SetClassifier.fit = lambda *_, **__: input('training\\n')\nminstats.cli.main(sys.argv[1:])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, *command], text=True, **pipes) as first:
        assert first.stdout.readline() == "training\n"
        for flags in ([], ["--overwrite"], ["--resume"]):
            outcome = minstats(*command, *flags)
            assert outcome.status == 1 and outcome.err.startswith("error: run: another run is using it")
        first.kill()
    assert not contents("run")
    assert minstats(*command, "--resume").status == 0


@pytest.mark.parametrize("name", ["metrics.json", "report.png", "model.safetensors", "checkpoint.safetensors"])
@pytest.mark.parametrize("flags", [[], ["--overwrite"], ["--resume"]])
def test_a_file_of_the_users_is_refused_before_training(minstats, scans, quick, name, flags):
    mine = safetensors.numpy.save({"w": np.ones(2)}) if name.endswith("safetensors") else b'{"accuracy": 1}'
    Path(name).write_bytes(mine)
    outcome = minstats("train", scans, "--out", ".", *quick, *flags)
    assert outcome.status == 1 and outcome.err.startswith(f"error: {name}: exists, and minstats did not write it")
    assert contents(".") == {name: mine}


@pytest.mark.parametrize("name", ["metrics.json", "report.png"])
def test_overwrite_keeps_a_result_that_the_user_has_changed(minstats, run, scans, quick, name):
    with (run / name).open("ab") as file:
        file.write(b"\n")
    before = contents(run)
    assert "has changed since" in minstats("train", scans, "--out", run, *quick, "--overwrite").errors()[0]
    assert contents(run) == before
