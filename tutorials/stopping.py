"""When a lesson cannot go on, the student is told what to do, in place of a traceback through our code."""

import sys
import textwrap
import traceback
from types import TracebackType
from typing import Any

from minstats import MinstatsError

FAILED_CLAIM = (
    "This line checks what the text claims, and the claim does not hold here. If you have changed the data or a "
    "setting, you have found an exception to it. A claim about training can also fail by chance, since rounding and "
    "your own code send each run on its own path. Either way, you can go on with the next cell."
)
UNKNOWN_NAME = "If a cell above defines that name, run the cells from the top. Otherwise, check its spelling."
WIDTH = 88  # Jupyter would break a longer line in the middle of a word.


class Stop(BaseException):
    """Ends a cell with a message. It is no Exception, so that no check can mistake it for its own finding."""


def advice_for(error: BaseException) -> str | None:
    """Say what to do about an error. There is no advice for a fault in a student's experiment: its traceback helps."""
    if isinstance(error, Stop):
        return str(error)
    last = traceback.extract_tb(error.__traceback__)[-1]
    if type(error) is AssertionError:
        return f"Line {last.lineno}: {last.line}\n{FAILED_CLAIM}"
    if type(error) is NameError:
        return f"Line {last.lineno}: {last.line}\nNameError: {error}. {UNKNOWN_NAME}"
    if isinstance(error, MinstatsError):
        return f"MinstatsError: {error}"
    return None


def advise_on_errors() -> None:
    """From now on, show the advice for an error if there is some, in a notebook and in a script alike."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        sys.excepthook = _advise_in_script
    else:
        shell.set_custom_exc((Stop, AssertionError, NameError, MinstatsError), _advise_in_notebook)


def _advise_in_script(kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
    advice = advice_for(error) if frames else None
    if advice is None:
        sys.__excepthook__(kind, error, frames)
    else:
        sys.stdout.flush()  # The verdict comes first.
        print(advice, file=sys.stderr)


def _advise_in_notebook(shell: Any, kind: type, error: Any, frames: TracebackType, tb_offset: Any = None) -> None:
    if advice := advice_for(error):
        lines = [textwrap.fill(line, WIDTH) for line in advice.splitlines()]
        error._render_traceback_ = lambda: lines  # IPython shows these in place of the frames.
    shell.showtraceback((kind, error, frames), tb_offset=tb_offset)
