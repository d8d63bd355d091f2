"""Checks settings against the annotations of the constructor that will take them."""

import inspect
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Any, get_type_hints

from pydantic import BeforeValidator, ConfigDict, Field, PlainValidator, TypeAdapter, ValidationError

from foxrl.errors import FoxrlError, suggest

Share = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Tick = Annotated[float, Field(ge=1e-9, le=1e9)]
# Hydra reads 20240102 as a number.
Day = Annotated[
    date,
    BeforeValidator(lambda value: date.fromisoformat(str(value))),
    Field(ge=date(1970, 1, 3), le=date(2100, 1, 1)),
]


def _moment(value: Any) -> date | datetime:
    for kind in (date, datetime):
        with suppress(ValueError):
            moment = kind.fromisoformat(str(value))
            if 1971 <= moment.year <= 2100:
                return moment
    raise ValueError(
        "It should be a date or a time, such as 2024-01-02 or 2024-01-02T14:30, from 1971 to 2100"
    )


Moment = Annotated[date | datetime, PlainValidator(_moment)]

_RULES = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, arbitrary_types_allowed=True)


def checked_settings(
    target: type, settings: Mapping[str, Any], prefix: str = "", wired: Collection[str] = ()
) -> dict[str, Any]:
    """`settings` in their declared types. `wired` names the arguments that foxrl passes itself."""
    parameters = inspect.signature(target).parameters.values()
    named = {
        parameter.name: parameter
        for parameter in parameters
        if parameter.name not in wired
        and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    for key in settings:
        if key not in named and not takes_any:
            raise FoxrlError(f"There is no setting {prefix}{key}. {suggest(key, named)}")
    for key, parameter in named.items():
        if key not in settings and parameter.default is parameter.empty:
            raise FoxrlError(f"{prefix}{key} has no value. Give it one: {prefix}{key}=...")
    hints = _annotations(target)
    return {key: _checked(prefix + key, value, hints.get(key, Any)) for key, value in settings.items()}


def _annotations(target: Any) -> dict[str, Any]:
    try:
        return get_type_hints(target.__init__, include_extras=True)
    except NameError:  # annotations that exist for a type checker only
        return {}


def _checked(key: str, value: Any, annotation: Any) -> Any:
    shown = "null" if value is None else value
    try:
        result = TypeAdapter(annotation, config=_RULES).validate_python(value)
    except ValidationError as error:
        cause = error.errors()[0]["msg"].replace("Input should", "It should", 1).removeprefix("Value error, ")
        is_several = isinstance(value, list) and error.errors()[0]["loc"] == ()
        way_out = " To try several, add -m and leave out the brackets." * is_several
        raise FoxrlError(f"{key}={shown} is not possible. {cause}.{way_out}") from None
    if any(
        type(each) is int and abs(each) >= 2**63
        for each in (result if isinstance(result, list | tuple) else [result])
    ):
        raise FoxrlError(f"{key}={shown} is not possible. It is too large.")
    if isinstance(value, bool) and not isinstance(result, bool):
        raise FoxrlError(f"{key}={shown} is not possible. It should be a number.")
    return result
