import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from matplotlib.image import imread

import minstats as ms


def metrics_in(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_train_writes_a_model_its_test_metrics_and_a_report(classifier):
    assert {path.name for path in classifier.glob("[!.]*")} == {
        "model.safetensors",
        "held_out.csv",
        "metrics.json",
        "report.png",
    }
    metrics = metrics_in(classifier)
    assert (metrics["split"], metrics["count"], metrics["accuracy"]) == ("test", 6, 1)
    assert imread(classifier / "report.png").std() > 0.05


def test_without_a_test_split_the_score_is_on_held_out_sets(segmenter):
    metrics = metrics_in(segmenter)
    assert (metrics["split"], metrics["count"]) == ("cross-validation", 12)
    assert metrics["instance_miou"] == metrics["class_miou"] == 1


def test_evaluate_agrees_with_train(minstats, classifier, scans):
    (metrics,) = minstats("evaluate", classifier / "model.safetensors", scans, "--json").objects()
    assert metrics.items() <= metrics_in(classifier).items()
    (fewer,) = minstats("evaluate", classifier, scans, "--json", "--points", 4).objects()
    assert fewer["loss"] != metrics["loss"]
    assert minstats("evaluate", classifier, scans, "--split", "train").out.endswith("on 20 sets\n")


def test_evaluate_says_when_it_may_be_scoring_training_data(minstats, segmenter):
    outcome = minstats("evaluate", segmenter, segmenter / "rooms", "--json")
    assert outcome.objects()[0]["split"] == "all"
    assert "has no test split" in outcome.err


def test_evaluate_names_labels_that_the_model_never_saw(minstats, classifier, scans, tmp_path):
    assert not minstats("evaluate", classifier, scans).err
    data = shutil.copytree(scans, tmp_path / "data")
    (data / "rod").rename(data / "rods")
    outcome = minstats("evaluate", classifier, data, "--json")
    assert outcome.objects()[0]["accuracy"] == 0.5
    assert outcome.err.endswith("never trained on, and so gets wrong: 'rods'\n")


def test_an_earlier_model_is_replaced_only_when_asked(minstats, classifier, scans, quick, tmp_path):
    folder = shutil.copytree(classifier, tmp_path / "run")
    before = (folder / "model.safetensors").read_bytes()
    command = ["train", scans, "--out", folder, *quick]
    refused = minstats(*command, "--seed", 1)
    assert refused.status == 1 and "--overwrite" in refused.err
    assert "already finished" in minstats(*command, "--resume").err
    assert "seed=0, not 1" in minstats(*command, "--resume", "--seed", 1).err
    assert (folder / "model.safetensors").read_bytes() == before

    options = ["--seed", 1, "--statistics", "mean,max", "--augment", "rotate,jitter", "--dtype", "float64"]
    outcome = minstats(*command, "--overwrite", *options)
    assert "augment: rotate, jitter" in outcome.err
    assert outcome.out.splitlines()[-1] == f"report: {folder / 'report.png'}"
    model = ms.load(folder / "model.safetensors")
    assert (model.seed, model.statistics, model.dtype) == (1, ["mean", "max"], "float64")


def test_a_bad_test_file_costs_no_training(minstats, scans, quick, tmp_path):
    data = shutil.copytree(scans, tmp_path / "data")
    (data / "rod/test/0.xyz").write_text("1 2 nan\n")
    outcome = minstats("train", data, *quick)
    assert outcome.status == 1 and "0.xyz: column 'z' is empty" in outcome.errors()[0]
    assert ms.load("runs/data/model.safetensors").history_[-1]["epoch"] == 3
    (data / "rod/test/0.xyz").unlink()
    assert "on 5 sets" in minstats("train", data, *quick, "--resume").out


def test_a_diverging_run_stops_with_advice(minstats, scans, quick):
    outcome = minstats("train", scans, *quick, "--lr", "1e30")
    assert outcome.status == 1 and "lower learning rate" in outcome.errors()[0]


# The command, which gets Ctrl-C's signal once the file "interrupt" exists. Windows cannot send it to one process.
INTERRUPTIBLE = """
import os, signal, sys, threading, time, minstats.cli

def watch():
    while not os.path.exists("interrupt"):
        time.sleep(0.005)
    signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
threading.Thread(target=watch, daemon=True).start()
sys.exit(minstats.cli.main())
"""


def test_a_killed_and_interrupted_run_resumes_to_the_same_weights(minstats, scans, quick, tmp_path):
    command = ["train", str(scans), *quick, "--epochs", "14", "--statistics", "mean,max"]
    checkpoint = tmp_path / "broken" / "checkpoint.safetensors"

    def stop_after_an_epoch(stop):
        before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        arguments = [sys.executable, "-c", INTERRUPTIBLE, *command, "--out", "broken", "--resume"]
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
            while process.poll() is None and (checkpoint.exists() and checkpoint.stat().st_mtime_ns) == before:
                time.sleep(0.005)
            stop(process)
            said = process.communicate()[1]
        return process.returncode, said

    status, said = stop_after_an_epoch(subprocess.Popen.kill)
    assert status == (1 if sys.platform == "win32" else -signal.SIGKILL) and "error" not in said.lower()
    status, said = stop_after_an_epoch(lambda process: (tmp_path / "interrupt").touch())
    assert status == 130 and "--resume" in said and "Traceback" not in said
    assert "unfinished run" in minstats(*command, "--out", "broken").err
    assert "resuming after epoch" in minstats(*command, "--out", "broken", "--resume").err
    assert minstats(*command, "--out", "whole").status == 0
    broken, whole = (ms.load(f"{name}/model.safetensors").net_.state() for name in ("broken", "whole"))
    np.testing.assert_equal(broken, whole)
    assert not checkpoint.exists()


def test_a_long_table_from_training_to_prediction(minstats, tmp_path):
    rng = np.random.default_rng(0)
    doses = rng.uniform(1, 9, 30).round(2)
    rows = [
        f"{i:03d};d{i // 2};{dose};{rng.normal(dose, 0.2)};{rng.normal()}\n"
        for i, dose in enumerate(doses)
        for _ in range(9)
    ]
    (tmp_path / "cells.csv").write_text("sample;donor;dose;CD4;CD8\n" + "".join(rows).replace(".", ","))
    reading = ["--set-column", "sample", "--label-column", "dose", "--groups", "donor"]
    assert minstats("train", "cells.csv", *reading, "--holdout", 0.1, "--epochs", 12, "--width", 16).status == 0
    held_out = ms.load("runs/cells/model.safetensors").held_out_
    assert held_out and {i ^ 1 for i in held_out} == set(held_out)  # Both samples of each donor.

    outcome = minstats("predict", "runs/cells", "cells.csv", "--json")
    assert [result["set"] for result in outcome.objects()] == [f"{i:03d}" for i in range(30)]
    np.testing.assert_allclose([result["label"] for result in outcome.objects()], doses, atol=1.5)
    assert not outcome.err
    assert minstats("evaluate", "runs/cells", "cells.csv", "--json").objects()[0]["r2"] > 0.9

    # One patient's file: no set column, no label, and the columns in another order.
    swapped = [";".join(row.strip().split(";")[:2:-1]) + "\n" for row in rows[:9]]
    (tmp_path / "one.csv").write_text("cd8;cd4\n" + "".join(swapped))
    (one,) = minstats("predict", "runs/cells", "one.csv", "--json").objects()
    assert one["label"] == pytest.approx(outcome.objects()[0]["label"], rel=1e-5)
