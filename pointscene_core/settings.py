"""Fill frozen dataclasses from YAML or JSON values."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass, replace
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from pointscene_core.errors import InputError

T = TypeVar("T")


def updated(base: T, values: Any, where: str = "") -> T:
    """A copy of the dataclass `base` with `values` in place; nested dataclasses are updated field by field."""
    return replace(base, **_checked(type(base), base, values, where))  # type: ignore[type-var]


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
        return value
    raise InputError(f"{where} must be {hint if get_origin(hint) else hint.__name__}, not {value!r}")
