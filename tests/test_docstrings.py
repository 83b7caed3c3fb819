"""Every public name has a docstring that explains its parameters, and whose example is right."""

import doctest
import inspect
import pydoc
import re

import numpy as np
import pytest

import minstats as ms
from minstats import data, testing, transforms
from minstats.estimators.documentation import documents_settings

EVERY_NAME = {name: getattr(module, name) for module in (ms, transforms, data, testing) for name in module.__all__}
PUBLIC = {name: thing for name, thing in EVERY_NAME.items() if callable(thing)}  # A constant has no docstring.


@pytest.mark.parametrize("name", sorted(PUBLIC))
def test_the_examples_pass(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINSTATS_CACHE", str(tmp_path / "cache"))
    assert ">>>" in (PUBLIC[name].__doc__ or ""), "it needs an example"
    for examples in doctest.DocTestFinder().find(PUBLIC[name], name, module=False, globs={"ms": ms, "np": np}):
        assert not doctest.DocTestRunner(verbose=False).run(examples).failed


@pytest.mark.parametrize("estimator", [ms.SetClassifier, ms.SetRegressor, ms.SetSegmenter])
@pytest.mark.parametrize("indent", ["    ", ""], ids=["before Python 3.13", "from Python 3.13"])
def test_help_explains_every_setting_however_python_indents_a_docstring(estimator, indent):
    docstring = f"Summary.\n\n{indent}Examples\n{indent}--------\n{indent}>>> 1\n{indent}1\n{indent}"
    documented = documents_settings(type("Documented", (estimator,), {"__doc__": docstring}))
    for shown in (estimator, documented):
        text = pydoc.render_doc(shown, renderer=pydoc.plaintext)
        assert [setting for setting in estimator().get_params() if f"|  {setting} : " not in text] == []


def arguments_of(thing):
    """Without the fields that a step's `fit` learns, and those that a dataclass inherits."""
    if inspect.isclass(thing) and not inspect.isfunction(thing.__init__):
        return []
    fields = getattr(thing, "__dataclass_fields__", {})
    hidden = [name for name, field in fields.items() if not field.repr or name not in thing.__annotations__]
    signature = inspect.signature(thing.definition if isinstance(thing, ms.Op) else thing)
    return [name for name in signature.parameters if name not in hidden]


@pytest.mark.parametrize("name", sorted(PUBLIC))
def test_every_parameter_is_explained(name):
    text = inspect.getdoc(PUBLIC[name])
    sections = "\n".join(re.findall(r"^(?:Parameters|Attributes)\n-+\n(.*?)(?:\n\n|\Z)", text, re.M | re.S))
    listed = re.findall(r"\w+", " ".join(re.findall(r"^[*\w][^:\n]*", sections, re.M)))
    assert [argument for argument in arguments_of(PUBLIC[name]) if argument not in listed] == []
