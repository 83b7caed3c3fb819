"""The claim that CuPy computes what NumPy does."""

from typing import Any, Unpack
from unittest import SkipTest

from hypothesis import strategies as st

from minstats.core.backend import Array, backend_named
from minstats.errors import MinstatsError
from minstats.testing.evidence import Evidence
from minstats.testing.foreign import is_torch_module
from minstats.testing.gradient_checks import Loss, comparable
from minstats.testing.rounding import agree
from minstats.testing.search import CheckOptions, search, set_options, subject_of
from minstats.testing.strategies import batches


def check_backends_agree(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Outputs and explicit gradients are the same on both backends. With no GPU it is skipped, and never passed."""
    try:
        backend_named("cupy")
    except MinstatsError as error:
        raise SkipTest(str(error)) from None
    subject = subject_of(f, options)
    if is_torch_module(f) or hasattr(f, "predict"):
        raise SkipTest("it takes no CuPy arrays")

    def test(clouds: list[Array]) -> str:
        outcome = agree("the outputs", subject.outputs, lambda c: subject.outputs(c, backend="cupy"), clouds)
        loss = Loss(subject, clouds)

        def gradients(clouds: list[Array], backend: str = "numpy") -> list[Array]:
            return comparable(loss.gradients(clouds, "explicit", backend=backend), clouds)

        try:
            gradients(loss.clouds, "cupy")
        except MinstatsError as error:
            if "autograd" not in str(error):
                raise
            return outcome if outcome == "undefined" else "in output alone, for want of an explicit form"
        return agree("the gradients", gradients, lambda c: gradients(c, "cupy"), loss.clouds, one_scale=True)

    strategy = st.fixed_dictionaries({"clouds": batches(subject.channels, **set_options(options))})
    return search("backend agreement", "check_backends_agree", strategy, test, options)
