import sys

import pytest

from tests.gpu import emulator, stand_in


@pytest.fixture
def cupy(monkeypatch):
    """The stand-in, in the place of CuPy."""
    if emulator.COMPILER is None:
        pytest.skip("running the CUDA kernels on the CPU needs a C++ compiler, as `c++`")
    monkeypatch.setitem(sys.modules, "cupy", stand_in.cupy)
    stand_in.counts.clear()
    return stand_in.cupy


@pytest.fixture
def real_cupy():
    return pytest.importorskip("cupy", reason='CuPy is not installed: pip install ".[cuda-checks]" needs no GPU')
