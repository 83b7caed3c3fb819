"""`make gpu-check` on the stand-in, at a small size."""

import re
import sys
from functools import partial

import numpy as np
import pytest

import minstats as ms
from benchmarks import gpu_check
from benchmarks.speed import timing
from benchmarks.speed.cases import Case
from minstats.core.backend import on_gpu
from minstats.fast import gpu
from minstats.fast.norms import FUSED

SMALL = [[9] * 4, [1, 2, 7, 12]]


def test_every_op_and_its_gradient_agree_with_numpy(cupy, monkeypatch):
    call, reached = ms.Op.__call__, set()

    def noted(op, *inputs, **settings):
        if on_gpu(ms.untraced(inputs[0])):
            reached.add(op)
        return call(op, *inputs, **settings)

    monkeypatch.setattr(ms.Op, "__call__", noted)
    for module in gpu_check.ops(np.random.default_rng(0)).values():
        gpu_check.agreement(module, SMALL)
    core = [vars(module) for name, module in list(sys.modules.items()) if name.startswith("minstats.core.")]
    assert reached >= {op for names in core for op in names.values() if isinstance(op, ms.Op)} | set(FUSED.values())


@pytest.mark.parametrize("name", gpu_check.nets(np.random.default_rng(0)))
def test_every_net_and_its_gradient_agree_with_numpy(cupy, name):
    report = gpu_check.agreement(gpu_check.nets(np.random.default_rng(0))[name], SMALL[1:], whole_net=True)
    assert re.fullmatch(r"\S+ in float64, \S+ in float32", report)


def test_a_wrong_kernel_fails_the_command_and_the_other_checks_go_on(cupy, monkeypatch, capsys):
    source, chosen = gpu.source, [(name, ms.Pool(name)) for name in ("max", "mean")]
    monkeypatch.setattr(gpu_check, "checks", lambda: [(n, partial(gpu_check.agreement, m, SMALL)) for n, m in chosen])
    assert gpu_check.main() == 0
    assert "GPU: stand-in" in capsys.readouterr().out

    monkeypatch.setattr(gpu, "source", lambda *options: source(*options).replace("+= share", "+= 1.000001 * share"))
    monkeypatch.setattr(gpu, "_kernel", gpu._kernel.__wrapped__)
    assert gpu_check.main() == 1
    assert re.match(r"FAILED +max: .*gradient of points.*\nok +mean", capsys.readouterr().out)


def test_the_training_run_must_learn(cupy):
    assert gpu_check.training(48, epochs=2, width=8, batch_size=16, lr=0.02).startswith("accuracy")
    with pytest.raises(AssertionError, match="accuracy"):
        gpu_check.training(8, epochs=1, width=2, lr=0)


def test_the_step_is_timed_beside_pytorch(cupy, monkeypatch):
    pytest.importorskip("torch", reason='PyTorch is not installed: pip install ".[benchmarks]"')
    monkeypatch.setattr(timing, "ROUNDS", 1)
    report = gpu_check.speed(Case("resnet18", 8, sets=3), seconds=0, device="cpu")
    assert re.match(r"minstats \S+ ms, plain PyTorch \S+ ms, shared PyTorch \S+ ms; \S+ times", report)


def test_without_cupy_the_command_fails_with_the_reason(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert gpu_check.main() == 1
    assert "needs CuPy" in capsys.readouterr().err


def test_a_cupy_that_fails_to_load_gets_one_line(monkeypatch, tmp_path, capsys):
    (tmp_path / "cupy.py").write_text("raise TypeError('two\\nlines')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    assert gpu_check.main() == 1
    assert re.fullmatch(r"error: CuPy is installed but fails to load \(TypeError.*\n", capsys.readouterr().err)


def test_without_pytorch_only_the_timing_is_left_out(monkeypatch):
    monkeypatch.setattr(gpu_check, "find_spec", lambda name: None)
    assert list(gpu_check.checks())[-1][0] == "training"
