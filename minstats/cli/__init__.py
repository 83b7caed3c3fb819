"""The `minstats` command. Results go to standard output; progress, warnings and errors to standard error."""

import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from minstats.cli.arguments import parser
from minstats.cli.output import say, with_flags
from minstats.errors import MinstatsError, MinstatsWarning


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A name that the terminal cannot show must not end the run.
            stream.reconfigure(errors="backslashreplace")
    options = parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", MinstatsWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"note: {with_flags(message)}")
            # Each command is a module with a function `run`, imported only when it is wanted.
            status: int = importlib.import_module(f"minstats.cli.{options.command}").run(options)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MinstatsError as error:
        say(f"error: {with_flags(error)}")
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        say("error: out of memory; try a smaller --batch-size, --points or --width")
    except KeyboardInterrupt:
        say("interrupted" + ("; add --resume to the same command to go on" if options.command == "train" else ""))
        return 130
    return 1
