"""Fill frozen dataclasses from YAML or JSON values."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass, replace
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from pointscene_core.errors import InputError

T = TypeVar("T")


def updated(base: T, values: Any, where: str = "") -> T:
    """A copy of the dataclass `base` with `values` in place; nested dataclasses and dicts change name by name."""
    return replace(base, **_checked(type(base), base, values, where))  # type: ignore[type-var]


def require(holds: object, rule: str) -> None:
    if not holds:
        raise InputError(rule)


def check_numbers(settings: Any, prefix: str, positive: str = "", shares: str = "") -> None:
    """Refuse a dataclass with a number that is negative or not finite.

    The fields named in `positive` may not hold 0 either, and those in `shares` may not exceed 1.
    """
    for name in (f.name for f in fields(settings)):
        for value in _numbers(getattr(settings, name)):
            require(0 <= value < math.inf, f"{prefix}{name} must be finite and not negative, not {value}")
            require(value > 0 or name not in positive.split(), f"{prefix}{name} must be positive, not {value}")
            require(value <= 1 or name not in shares.split(), f"{prefix}{name} must be from 0 to 1, not {value}")


def _numbers(value: Any) -> Iterator[float]:
    if isinstance(value, int | float):
        yield value
    for item in value if isinstance(value, tuple | list) else ():
        yield from _numbers(item)


def _merged(base: Any, values: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(values, dict)):
        return values
    return base | {name: _merged(base.get(name), value) for name, value in values.items()}


def _checked(kind: Any, base: Any, values: Any, where: str) -> dict[str, Any]:
    if not isinstance(values, Mapping):
        raise InputError(f"{where or 'the file'} must hold names and values, not {values!r}")
    hints = get_type_hints(kind)
    prefix = f"{where}." if where else ""
    for name in values:
        if name not in hints:
            raise InputError(f"unknown setting {prefix}{name}: choose from {', '.join(hints)}")
    return {name: _value(hints[name], getattr(base, name, None), v, prefix + name) for name, v in values.items()}


def _value(hint: Any, current: Any, value: Any, where: str) -> Any:
    if isinstance(hint, UnionType):
        return None if value is None else _value(get_args(hint)[0], current, value, where)
    if is_dataclass(hint) and current is not None:
        return updated(current, value, where)
    if is_dataclass(hint):
        given = _checked(hint, None, value, where)
        if missing := [f.name for f in fields(hint) if f.default is MISSING and f.name not in given]:
            raise InputError(f"{where} lacks {', '.join(missing)}")
        return hint(**given)  # type: ignore[operator]
    if get_origin(hint) is tuple and isinstance(value, list | tuple):
        items = get_args(hint)
        items = items[:1] * len(value) if items[-1] is Ellipsis else items
        if len(items) == len(value):
            return tuple(_value(item, None, v, where) for item, v in zip(items, value, strict=True))
    elif hint is float and not isinstance(value, bool):
        try:
            return float(value)  # YAML reads 1e-4 as text
        except (TypeError, ValueError):
            pass
    elif hint is Any or type(value) is (get_origin(hint) or hint):
        return _merged(current, value)
    raise InputError(f"{where} must be {hint if get_origin(hint) else hint.__name__}, not {value!r}")
