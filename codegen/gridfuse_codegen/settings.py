"""Reads TOML into validated settings, and words each mistake with its key and its fix."""

import difflib
import json
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from . import documents
from .errors import GridfuseError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_FILE_BYTES = 1 << 20
# The parser's time and memory grow with the square of a dotted key's parts.
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){{{documents.MAX_DEPTH}}}""")
_TOML_RULES = "Write `key = value` with plain spaces, numbers with a decimal point and no unit, and text in quotes."
_CAUSES = {
    "tuple_type": "should be a list",
    "model_type": "should be a table",
    "int_type": "should be a whole number",
    "int_from_float": "should be a whole number",
    "string_type": "should be text in quotes",
    "bool_type": "should be true or false",
    "bool_parsing": "should be true or false",
    "too_short": "needs at least one entry",
}
ANY_CASE = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)


def without_credentials(text: str) -> str:
    """Hides what stands before the @ of a URL, and the secrets that some cameras take in its path or query."""
    start, mark, rest = text.partition("://")
    rest = re.sub(r"(?s)^.*@", "***@", rest)
    secret = r"(?i)((?:user|usr|login|pass|pwd|token|key|auth|secret|sig)\w{0,64}=)[^&]*"
    return start + mark + re.sub(secret, r"\1***", rest)


class Settings(BaseModel):
    """A table of a settings file. Keys may be typed in any letter case; unknown keys are mistakes."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_key_case(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        folded: dict[str, Any] = {}
        for key, value in table.items():
            name = str(key).lower()
            if name in folded:
                raise ValueError(f"`{name}` is given twice, in different letter case; keep one")
            folded[name] = value
        return folded

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_disguised_numbers(cls, value: Any, info: ValidationInfo) -> Any:
        """pydantic would take true for 1, and "1" too."""
        field = cls.model_fields[str(info.field_name)]
        for item in _leaves(value) if _is_numeric(field.annotation) else ():
            if isinstance(item, bool | str):
                quotes = " without quotes" if isinstance(item, str) else ""
                raise ValueError(f"should be a number{quotes}, not {_as_typed(item)}{_example(field)}")
        return value


def _is_numeric(kind: Any) -> bool:
    parts = get_args(kind)[:1] if get_origin(kind) is Annotated else get_args(kind)
    return kind is int or kind is float or any(map(_is_numeric, parts))


def _leaves(value: Any, depth: int = 2) -> list[Any]:
    if depth and isinstance(value, list | tuple):
        return [leaf for item in value for leaf in _leaves(item, depth - 1)]
    return [value]


def _as_typed(value: Any) -> str:
    """A value as it stands in a TOML file."""
    text = json.dumps(value, default=str, ensure_ascii=False) if not isinstance(value, float) else str(value)
    text = without_credentials(text).encode(errors="backslashreplace").decode()  # JSON can hold half a character
    return text if len(text) <= 60 else f"{text[:57]}..."


def _example(field: Any) -> str:
    return f"; for example {field.examples[0]}" if field and field.examples else ""


S = TypeVar("S", bound=Settings)


def whole_path(folder: Path, name: str) -> Path:
    """A path as it is written in a settings file that lies in `folder`."""
    if "\0" in name:
        raise GridfuseError(f"{name!r} is not a file's name")
    return (Path.home() / name[2:] if name.startswith("~/") else folder / name).absolute()


def read_text(path: Path) -> str:
    return documents.read_text(path, MAX_FILE_BYTES, "a settings file")


def read_table(path: Path) -> dict[str, Any]:
    table = _parsed(read_text(path), path)
    try:
        documents.check_depth(table)
    except ValueError as error:
        raise GridfuseError(f"{path}: {error}") from None
    return table


def _parsed(text: str, path: Path) -> dict[str, Any]:
    if not text:  # as a failed save leaves it; a file of notes would lose its stops in silence
        raise GridfuseError(f"{path}: is empty")
    if found := _LONG_KEY.search(text):
        raise GridfuseError(f"{path}: line {text.count(chr(10), 0, found.start()) + 1}: {documents.TOO_DEEP}")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise GridfuseError(f"{path}: {documents.TOO_DEEP}") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = f": {without_credentials(text.split(chr(10))[int(place[1]) - 1].strip())[:120]!r}" if place else ""
        raise GridfuseError(f"{path}: not valid TOML: {error}{line}\n{_TOML_RULES}") from None
    except ValueError:
        raise GridfuseError(f"{path}: a number has thousands of digits") from None


def validate(model: type[S], table: Mapping[str, Any], origin: str) -> S:
    try:
        return model.model_validate(table)
    except ValidationError as failure:
        errors: list[Any] = failure.errors()
        # A list whose only entry is wrong is also reported as empty; that adds nothing.
        errors = [e for e in errors if not any(_is_inside(other["loc"], e["loc"]) for other in errors[:50])]
        lines = dict.fromkeys(f"{origin}: {_explain(model, error)}" for error in errors[:20])
        raise GridfuseError("\n".join(lines)) from None


def _is_inside(inner: Sequence[str | int], outer: Sequence[str | int]) -> bool:
    return len(inner) > len(outer) and inner[: len(outer)] == outer


def _keys_of(model: type[Settings]) -> dict[str, Any]:
    return {field.alias or name: field for name, field in model.model_fields.items()}


def _keys_within(field: Any) -> dict[str, Any]:
    kinds = (field.annotation, *get_args(field.annotation))
    return next((_keys_of(kind) for kind in kinds if isinstance(getattr(kind, "model_fields", None), dict)), {})


def _explain(model: type[Settings], error: Mapping[str, Any]) -> str:
    place, field, keys, siblings = "", None, _keys_of(model), {}
    for step in error["loc"]:
        if isinstance(step, int):
            place += f"[{step}]"
            continue
        place += f".{step}" if place else step
        siblings, field = keys, keys.get(step)
        keys = _keys_within(field) if field else {}

    kind, given = error["type"], error["input"]
    if kind == "extra_forbidden":
        return f"{place}: unknown key; {_nearest_key(model, str(error['loc'][-1]), siblings)}"
    if kind == "value_error":
        return f"{place}: {error['ctx']['error']}" if place else str(error["ctx"]["error"])
    if kind == "missing" and isinstance(error["loc"][-1], int):
        return f"{place.rpartition('[')[0]}: {_as_typed(given)} has too few numbers{_example(field)}"
    if kind == "missing":
        return f"{place}: missing{_example(field)}"
    if kind == "too_long":
        return f"{place}: has {len(given)} entries, but takes at most {error['ctx']['max_length']}{_example(field)}"
    if kind == "tuple_type" and isinstance(given, Mapping):
        return f"{place}: write [[{place}]], in double brackets, above each one"
    cause = _CAUSES.get(kind) or re.sub(
        r"^(Input|String) |a valid ", lambda word: "" if word[1] else "a ", error["msg"]
    )
    return f"{place or 'the settings'}: {cause}, not {_as_typed(given)}{_example(field)}"


def _nearest_key(model: type[Settings], key: str, siblings: Mapping[str, Any]) -> str:
    for name, field in _keys_of(model).items():
        if key in _keys_within(field):
            return f"it belongs under {f'[[{name}]]' if get_origin(field.annotation) is tuple else f'[{name}]'}"
    close = difflib.get_close_matches(key, siblings, n=1, cutoff=0.5)
    return f"did you mean `{close[0]}`?" if close else f"the keys here are {', '.join(siblings)}"
