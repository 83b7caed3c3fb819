"""What scikit-learn asks of an estimator besides its methods. scikit-learn itself is imported only once it calls."""

import copy
import inspect
import sys
from collections.abc import Callable
from dataclasses import fields
from functools import cache, partialmethod, wraps
from typing import Any, ClassVar, Self, TypeVar, cast

from minstats.errors import MinstatsError
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import Task

ROUTED_METHODS = ("fit", "predict", "predict_proba", "score")
OUR_ARGUMENT_NAMES = {"X": "clouds", "y": "labels"}
Method = TypeVar("Method", bound=Callable[..., Any])


class SklearnHooks:
    """The methods by which scikit-learn clones an estimator, tunes it, and routes arguments to it."""

    task: ClassVar[type[Task]]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings as a dict, with any that a subclass adds."""
        return {name: getattr(self, name) for name in defaults_of(type(self))}

    def set_params(self, **params: Any) -> Self:
        """Change some settings, and return the estimator."""
        if unknown := params.keys() - self.get_params():
            raise MinstatsError(f"{type(self).__name__} has no setting {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = defaults_of(type(self))
        settings = self.get_params().items()
        changed = [f"{name}={value!r}" for name, value in settings if repr(value) != repr(defaults[name])]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags, TransformerTags

        tags = Tags(
            estimator_type=None,
            target_tags=TargetTags(required=True),
            transformer_tags=TransformerTags(preserves_dtype=[]),
            input_tags=InputTags(two_d_array=False, three_d_array=True),
        )
        if self.task.name == "classify":
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags()
        if self.task.name == "regress":
            tags.estimator_type = "regressor"
            tags.regressor_tags = RegressorTags()
            tags.target_tags.multi_output = True
        return tags

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn which keywords to pass on to each method. By default, that is all of them."""
        return copy.deepcopy(getattr(self, "_metadata_request", None)) or self._default_request()

    def _default_request(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method in ROUTED_METHODS:
            for keyword in self._keywords_of(method):
                getattr(request, method).add_request(param=keyword, alias=True)
        return request

    def _keywords_of(self, method: str) -> list[str]:
        """Return a method's keyword-only parameters, such as `categories` and `groups`."""
        if not hasattr(self, method):
            return []
        parameters = inspect.signature(getattr(self, method)).parameters
        return [name for name, parameter in parameters.items() if parameter.kind is parameter.KEYWORD_ONLY]

    def _set_request(self, method: str, **aliases: bool | str | None) -> Self:
        """Change which keywords scikit-learn passes on to one method, or the names that they go by."""
        from sklearn.utils.metadata_routing import UNCHANGED

        request = self.get_metadata_routing()
        for keyword, alias in aliases.items():
            if keyword not in self._keywords_of(method):
                raise TypeError(f"{method} takes no {keyword}")
            if alias is not UNCHANGED:
                getattr(request, method).add_request(param=keyword, alias=alias)
        self._metadata_request = request  # scikit-learn's `clone` copies this attribute.
        return self

    set_fit_request = partialmethod(_set_request, "fit")
    set_predict_request = partialmethod(_set_request, "predict")
    set_predict_proba_request = partialmethod(_set_request, "predict_proba")
    set_score_request = partialmethod(_set_request, "score")


def takes_x_and_y(method: Method) -> Method:
    """Let `clouds` and `labels` also go by scikit-learn's names, `X` and `y`."""

    @wraps(method)
    def with_either_name(*arguments: Any, **keywords: Any) -> Any:
        renamed = {OUR_ARGUMENT_NAMES.get(name, name): value for name, value in keywords.items()}
        return method(*arguments, **renamed)

    return cast(Method, with_either_name)


def defaults_of(estimator: type) -> dict[str, Any]:
    """Return the default of each argument that a class takes.

    A class whose `__init__` has `**keywords` also takes its parent's arguments, and `Estimator` takes the `Settings`.
    """
    defaults: dict[str, Any] = {}
    for parent in estimator.__mro__[:-1]:  # The last is `object`.
        _self, *parameters = inspect.signature(parent.__init__).parameters.values()  # type: ignore[misc]
        named = {p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        defaults = named | defaults
        if len(named) == len(parameters):  # It passes nothing on.
            return defaults
    return {field.name: field.default for field in fields(Settings)} | defaults


def not_fitted(message: str) -> MinstatsError:
    """Return an error that is scikit-learn's NotFittedError too, for a program that could be catching that."""
    exceptions = sys.modules.get("sklearn.exceptions")
    error_type = _error_of_both_libraries(exceptions.NotFittedError) if exceptions else MinstatsError
    return error_type(message)


@cache
def _error_of_both_libraries(theirs: type) -> type[MinstatsError]:
    # A class made here cannot be pickled by name, so on its way out of a worker process it is made again.
    return type("NotFittedError", (MinstatsError, theirs), {"__reduce__": lambda error: (not_fitted, error.args)})
