"""What scikit-learn asks of an estimator besides its methods. It is imported only once it is in use."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import fields
from functools import cache, wraps
from typing import Any, TypeVar, cast

from minstats.errors import MinstatsError
from minstats.estimators.settings import Settings

METHODS = ("fit", "predict", "predict_proba", "score")
Method = TypeVar("Method", bound=Callable[..., Any])


def takes_x_and_y(method: Method) -> Method:
    """Let `clouds` and `labels` also go by scikit-learn's names, `X` and `y`."""

    @wraps(method)
    def renamed(*arguments: Any, **keywords: Any) -> Any:
        return method(*arguments, **{{"X": "clouds", "y": "labels"}.get(name, name): v for name, v in keywords.items()})

    return cast(Method, renamed)


def defaults_of(estimator: type) -> dict[str, Any]:
    """Each parameter of a class, with its default. Further keywords go on to its parents, and at last to Settings."""
    defaults: dict[str, Any] = {}
    for parent in estimator.__mro__[:-1]:
        _, *parameters = inspect.signature(parent.__init__).parameters.values()  # type: ignore[misc]
        named = {p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        defaults = named | defaults
        if len(named) == len(parameters):
            return defaults
    return {field.name: field.default for field in fields(Settings)} | defaults


def tags(task: str) -> Any:
    from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags, TransformerTags

    return Tags(
        estimator_type={"classify": "classifier", "regress": "regressor"}.get(task),
        target_tags=TargetTags(required=True, multi_output=task == "regress"),
        transformer_tags=TransformerTags(preserves_dtype=[]),
        classifier_tags=ClassifierTags() if task == "classify" else None,
        regressor_tags=RegressorTags() if task == "regress" else None,
        input_tags=InputTags(two_d_array=False, three_d_array=True),
    )


def default_request(estimator: Any) -> Any:
    """For metadata routing: each method asks for all of its keywords, such as `categories` and `groups`."""
    from sklearn.utils.metadata_routing import MetadataRequest

    request = MetadataRequest(owner=type(estimator).__name__)
    for method in filter(lambda name: hasattr(estimator, name), METHODS):
        for name, parameter in inspect.signature(getattr(estimator, method)).parameters.items():
            if parameter.kind is parameter.KEYWORD_ONLY:
                getattr(request, method).add_request(param=name, alias=True)
    return request


def with_aliases(estimator: Any, method: str, aliases: dict[str, Any]) -> Any:
    """The estimator's request, with these changes to the keywords of one method."""
    from sklearn.utils.metadata_routing import UNCHANGED

    request = estimator.get_metadata_routing()
    for name, alias in aliases.items():
        if name not in getattr(default_request(estimator), method).requests:
            raise TypeError(f"{method} takes no {name}")
        if alias is not UNCHANGED:
            getattr(request, method).add_request(param=name, alias=alias)
    return request


def not_fitted(message: str) -> MinstatsError:
    """An error that is scikit-learn's NotFittedError too, for a program that could be catching that."""
    exceptions = sys.modules.get("sklearn.exceptions")
    return _both(exceptions.NotFittedError)(message) if exceptions else MinstatsError(message)


@cache
def _both(theirs: type) -> type[MinstatsError]:
    # A class made here cannot be pickled by name, so on its way out of a worker process it is made again.
    return type("NotFittedError", (MinstatsError, theirs), {"__reduce__": lambda error: (not_fitted, error.args)})
