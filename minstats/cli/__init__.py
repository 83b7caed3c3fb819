"""The `minstats` command. Results go to standard output; progress, warnings and errors to standard error."""

import importlib
import io
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence

from minstats.cli.arguments import parser
from minstats.cli.output import say, say_error, with_flags
from minstats.errors import MinstatsError, MinstatsWarning

INTERRUPTED = 130  # Shells give this status to a command that Ctrl-C ended.


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command that the arguments name, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A name that the terminal cannot show must not end the run.
            stream.reconfigure(errors="backslashreplace")
    options = parser().parse_args(arguments)
    try:
        return _run(options)
    except BrokenPipeError:  # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MinstatsError as error:
        say_error(error)
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        say("error: out of memory; try a smaller --batch-size, --points or --width")
    except KeyboardInterrupt:
        hint = "; add --resume to the same command to go on" if options.command == "train" else ""
        say(f"interrupted{hint}")
        return INTERRUPTED
    return 1


def _run(options: Namespace) -> int:
    """Run a command, and show its warnings as notes. Each is a module, which is imported only when it is wanted."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", MinstatsWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"note: {with_flags(message)}")
        command = importlib.import_module(f"minstats.cli.{options.command}")
        status: int = command.run(options)
    sys.stdout.flush()
    return status
