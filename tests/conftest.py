import sys

import pytest
from hypothesis import settings

# The same examples on every run and machine, however slow it is.
settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_lazy_cupy_module():
    """CuPy leaves this one to load on first touch. Hypothesis touches every module, even while a test hides CuPy."""
    sys.modules.pop("cupy.testing", None)
