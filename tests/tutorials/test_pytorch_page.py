"""What docs/pytorch.md says about PyTorch is true."""

import re

import numpy as np
import pytest

import minstats as ms
from tutorials.loading import FOLDER, REFERENCE, load

torch = pytest.importorskip("torch", reason='PyTorch is not installed: pip install ".[benchmarks]"')
PAGE = (FOLDER.parent / "docs" / "pytorch.md").read_text("utf-8")


def test_its_code_runs_and_its_names_exist():
    scope = {"ms": ms}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), scope)
    for name in re.findall(r"`((?:torch|nn|F|ms)\.[\w.]+)", PAGE):
        assert eval(name, scope) is not None


@pytest.mark.parametrize(
    ("ours", "theirs", "options"), [("sgd_step", "SGD", {"momentum": 0.9}), ("adam_step", "Adam", {})]
)
def test_the_course_s_optimisers_take_the_same_steps(ours, theirs, options):
    step, params, state = getattr(load(REFERENCE), ours), {"w": np.zeros(4)}, {}
    w = torch.zeros(4, dtype=torch.float64)
    optimizer = getattr(torch.optim, theirs)([w], lr=0.1, **options)
    for gradient in np.random.default_rng(0).normal(size=(5, 4)):
        step(params, {"w": gradient}, state, 0.1)
        w.grad = torch.tensor(gradient)
        optimizer.step()
    assert np.allclose(params["w"], w.numpy())


def test_batch_norm_differs_only_in_its_axes_and_its_running_variance():
    x, running = np.random.default_rng(0).normal(size=(2, 5, 3)), np.array([[0.0] * 3, [1.0] * 3])
    norm = torch.nn.BatchNorm1d(3, dtype=torch.float64)
    theirs = norm(torch.tensor(x).transpose(1, 2)).transpose(1, 2).detach().numpy()
    assert np.allclose(load(REFERENCE).batch_norm(x, np.ones(3), np.zeros(3), running, training=True), theirs)
    assert np.allclose(norm.running_mean.numpy(), running[0])
    assert np.allclose(norm.running_var.numpy(), 0.9 + 0.1 * x.var(axis=(0, 1), ddof=1))


def test_a_convolution_differs_only_in_its_axes():
    rng = np.random.default_rng(0)
    x, W, b = (rng.normal(size=shape) for shape in [(2, 5, 6, 3), (2, 2, 3, 4), 4])
    images, kernel = torch.tensor(x).permute(0, 3, 1, 2), torch.tensor(W).permute(3, 2, 0, 1)
    theirs = torch.nn.functional.conv2d(images, kernel, torch.tensor(b)).permute(0, 2, 3, 1)
    assert np.allclose(load(REFERENCE).convolve(x, W, b), theirs.numpy())


def test_the_other_differences():
    x = torch.tensor([[0.0, 1, 3, 3]], requires_grad=True)
    assert torch.autograd.grad(x.amax(dim=1), x)[0].tolist() == [[0, 0, 0.5, 0.5]]
    assert sorted(torch.autograd.grad(x.max(dim=1).values, x)[0][0].tolist()) == [0, 0, 0, 1]
    assert (x.median().item(), x.quantile(0.5).item()) == (1, 2)
    assert (x.var().item(), x.var(correction=0).item()) == (6.75 / 3, 6.75 / 4)
    weight = torch.nn.Linear(300, 200).weight
    assert weight.shape == (200, 300) and weight.var().item() == pytest.approx(1 / 900, rel=0.05)
