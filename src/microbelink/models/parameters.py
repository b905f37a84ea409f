"""The declaration of model parameters, their allowed ranges, and the parsing of their values."""

import math
from dataclasses import FrozenInstanceError, dataclass, field
from numbers import Real
from typing import Any, NamedTuple, dataclass_transform

from microbelink.utils.errors import InputError, require_choice, require_type


class ParameterRange(NamedTuple):
    """The allowed interval of a numeric parameter.

    Attributes:
        low: The lower bound.
        high: The upper bound.
        ends: "[]", "(]", "[)" or "()", for whether each bound is inclusive.
        search: The interval that `tune` searches, or None if there is no finite one.
    """

    low: float
    high: float
    ends: str
    search: tuple[float, float] | None

    def __str__(self) -> str:
        closing_bracket = ")" if self.high == math.inf else self.ends[1]
        return f"{self.ends[0]}{self.low:g}, {self.high:g}{closing_bracket}"

    def contains_value(self, value: float) -> bool:
        """Return whether `value` is finite and within the interval."""
        is_above_low = value > self.low if self.ends[0] == "(" else value >= self.low
        is_below_high = value < self.high if self.ends[1] == ")" else value <= self.high
        return math.isfinite(value) and is_above_low and is_below_high


def parameter(
    default: Any,
    low: float = 0,
    high: float = 1,
    ends: str = "[]",
    *,
    search: tuple[float, float] | None = None,
    tuned: bool = True,
    choices: tuple[str, ...] = (),
) -> Any:
    """Declare a model parameter, whose type is that of `default`.

    Args:
        default: The default value.
        low: The lower bound of a numeric parameter.
        high: The upper bound of a numeric parameter.
        ends: "[]", "(]", "[)" or "()", for whether `low` and `high` are inclusive.
        search: The interval that `tune` searches, if it is narrower than the allowed one.
        tuned: If False, `tune` changes the parameter only on request.
        choices: The allowed values of a string parameter.

    Returns:
        A dataclass field, to assign to an annotated attribute of a `Model` subclass.

    >>> class Damped(ml.Model):
    ...     power: float = ml.parameter(0.5, low=0, high=2, ends="(]")
    >>> Damped(power="1.5").parameters
    {'power': 1.5}
    """
    require_type("search", search, tuple | list, "(0.1, 0.9)")
    require_type("choices", choices, tuple | list, "('mean', 'max')")
    is_numeric = not isinstance(default, bool | str)
    search_interval = search or ((low, high) if high < math.inf else None)
    metadata = {
        "range": ParameterRange(low, high, ends, search_interval) if is_numeric else None,
        "choices": choices,
        "tuned": tuned and is_numeric and search_interval is not None,
    }
    return field(default=default, metadata=metadata)


def convert_parameter_value(parameter_name: str, value: Any, default: Any) -> Any:
    """Return `value` of the parameter `parameter_name` in the type of `default`. A command-line string is parsed."""
    if isinstance(default, bool):
        value_text = str(value).lower()
        require_choice(f"value of {parameter_name}", value_text, ["true", "false"])
        return value_text == "true"
    if not isinstance(default, Real):
        return value
    try:
        numeric_value = float(value)
    except (TypeError, ValueError):
        raise InputError(f"{parameter_name} must be a number, not {value!r}.") from None
    if isinstance(default, int) and not numeric_value.is_integer():
        raise InputError(f"{parameter_name} must be an integer, not {value!r}.")
    return int(numeric_value) if isinstance(default, int) else numeric_value


def _set_non_parameter_attribute(model: Any, attribute_name: str, value: Any) -> None:
    """Set the attribute `attribute_name` of `model` to `value`, unless it is a parameter.

    Fitted state is allowed, as each fit copies the model.
    """
    if attribute_name in model.__dataclass_fields__ and attribute_name in vars(model):
        raise FrozenInstanceError(
            f"The parameter {attribute_name} is read-only. Create a new model with the other value."
        )
    object.__setattr__(model, attribute_name, value)


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclass(frozen=True)
class ParameterizedBase:
    """A base class whose subclasses are keyword-only dataclasses with read-only fields and writable attributes."""

    def __init_subclass__(cls) -> None:
        if "__init__" not in vars(cls):
            dataclass(frozen=True, kw_only=True)(cls)
        cls.__setattr__ = _set_non_parameter_attribute  # type: ignore[method-assign]
