"""Where each entry of the reference is defined, for its link to the source."""

import inspect
import re
from functools import cached_property
from pathlib import Path

from reference import DOCS, HOMES, topics
from source_files import address_of


def place_of_name(name, files):
    """Search the files that docs/api.md gives. `inspect` cannot find a constant, an op or a Hypothesis strategy."""
    for file in files:
        path = (DOCS / file).resolve()
        for number, line in enumerate(path.read_text("utf-8").splitlines(), start=1):
            if re.match(rf"(def|class) {name}\b|{name}(: .*)? = ", line):
                return path, number
    raise LookupError(f"{name} is not defined in any of {files}")


def place_of_member(name, member):
    """Ask the class, since it may have inherited the member from another file."""
    code = getattr(getattr(HOMES[name], name), member)
    if isinstance(code, property):
        code = code.fget
    elif isinstance(code, cached_property):
        code = code.func
    code = inspect.unwrap(code)
    _, number = inspect.getsourcelines(code)
    return Path(inspect.getsourcefile(code)), number


def linkcode_resolve(domain, entry):
    name, _, member = entry["fullname"].partition(".")
    topic = next(topic for topic in topics() if name in topic.names)
    path, line = place_of_member(name, member) if member else place_of_name(name, topic.files)
    return address_of(path, f"docs/reference/{topic.page}", line)
