"""The registry of built-in models, and the construction of models from names and settings."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from microbelink.models.base import Model
from microbelink.models.baselines import DiseaseDegree, Popularity, SitePopularity
from microbelink.models.ensemble.model import Ensemble
from microbelink.models.plugins import is_plugin_reference, load_plugin_model
from microbelink.models.published.bdsilp import BDSILP
from microbelink.models.published.birwhmda import BiRWHMDA
from microbelink.models.published.cmfhmda import CMFHMDA
from microbelink.models.published.grnmfhmda import GRNMFHMDA
from microbelink.models.published.katzhmda import KATZHMDA
from microbelink.models.published.lrlshmda import LRLSHMDA
from microbelink.models.published.ngrhmda import NGRHMDA
from microbelink.models.published.ntshmda import NTSHMDA
from microbelink.models.published.pbhmda import PBHMDA
from microbelink.models.published.prwhmda import PRWHMDA
from microbelink.models.published.rwrhmda import RWRHMDA
from microbelink.models.published.wmghmda import WMGHMDA
from microbelink.utils.errors import InputError, format_list

PUBLISHED_MODELS: tuple[type[Model], ...] = (
    WMGHMDA,
    PRWHMDA,
    KATZHMDA,
    NTSHMDA,
    NGRHMDA,
    BiRWHMDA,
    LRLSHMDA,
    BDSILP,
    RWRHMDA,
    PBHMDA,
    CMFHMDA,
    GRNMFHMDA,
)
BASELINE_MODELS: tuple[type[Model], ...] = (DiseaseDegree, Popularity, SitePopularity)
_MODEL_CLASSES: tuple[type[Model], ...] = (Ensemble, *PUBLISHED_MODELS, *BASELINE_MODELS)
MODELS = {model.name: model for model in _MODEL_CLASSES}
DEFAULT_MODEL = Ensemble.name

ModelLike = str | Model | type[Model]

_MAX_PARAMETERS_SHOWN = 20


def _create_model(model: ModelLike) -> Model:
    """Return an instance for `model`, which is a name, a plugin reference, a class or already an instance."""
    if isinstance(model, str) and is_plugin_reference(model):
        model = load_plugin_model(model)
    if isinstance(model, str):
        model_name = model.strip().lower()
        if model_name not in MODELS:
            raise InputError(f"Unknown model {model_name!r}. Choose from: {', '.join(MODELS)}; or give FILE.py:Class.")
        return MODELS[model_name]()
    if isinstance(model, type) and issubclass(model, Model):
        try:
            return model()
        except TypeError as error:
            raise InputError(f"{model.__name__} needs a default for every parameter ({error}).") from error
    if not isinstance(model, Model):
        raise InputError(f"{model!r} is neither a model name nor a subclass of microbelink.Model.")
    return model


def parse_parameter_name(key: str) -> str:
    """Return the parameter name in a `key` such as "prwhmda.lambda". The Python keyword "lambda" maps to "lam"."""
    parameter_name = key.strip().lower().rpartition(".")[2]
    return "lam" if parameter_name in ("lambda", "lambda_") else parameter_name


def _find_field_name(model: Model, key: str) -> str | None:
    """Return the field of `model` that the case-insensitive setting `key` refers to, or None."""
    model_name = key.lower().rpartition(".")[0]
    if model_name not in ("", model.name.lower()):
        return None
    parameter_name = parse_parameter_name(key)
    return next((field.name for field in fields(model) if field.name.lower() == parameter_name), None)


def _format_unknown_parameter_error(key: str, models: Sequence[Model]) -> str:
    parameter_lists = []
    for model in models:
        field_names = format_list((field.name for field in fields(model)), _MAX_PARAMETERS_SHOWN)
        parameter_lists.append(
            f"The parameters of {model.name} are: {field_names}." if field_names else f"{model.name} has no parameters."
        )
    message = f"Unknown parameter {key!r}. {' '.join(parameter_lists)}"
    if any(model.source_file for model in models):
        message += " In a custom class, a parameter needs a type annotation, as in 'alpha: float = 0.5'."
    return message


def build_models(models: Sequence[ModelLike], settings: Mapping[str, Any]) -> list[Model]:
    """Instantiate models and apply parameter settings to them.

    Args:
        models: Names, plugin references, classes or instances.
        settings: Parameter values. A key "name" applies to every model that declares the parameter, and
            "model.name" to that model only.

    Returns:
        One instance per entry of `models`.
    """
    instances = [_create_model(model) for model in models]
    overrides_per_model: list[dict[str, Any]] = [{} for _ in instances]
    for key, value in settings.items():
        field_names = [_find_field_name(model, key) for model in instances]
        if not any(field_names):
            raise InputError(_format_unknown_parameter_error(key, instances))
        for overrides, field_name in zip(overrides_per_model, field_names, strict=True):
            if field_name:
                overrides[field_name] = value
    return [
        replace(model, **overrides) if overrides else model
        for model, overrides in zip(instances, overrides_per_model, strict=True)
    ]
