"""Reads the YAML files that people type into validated models, with errors that name the cause."""

import difflib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError, events

from bof_core.errors import BofError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 100_000  # with aliases expanded

M = TypeVar("M", bound=BaseModel)


class Section(BaseModel):
    """Base of every part of a settings file: immutable, finite, and with no unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _true_is_no_number(cls, data: Any) -> Any:
        for name, field in cls.model_fields.items() if isinstance(data, dict) else ():
            if isinstance(data.get(name), bool) and field.annotation in (int, float):
                raise ValueError(f"{name} must be a number, not {data[name]}")
        return data


def load(path: Path | str, model: type[M]) -> M:
    return validate(read(path), model, str(path))


def read(path: Path | str) -> dict[str, Any]:
    """The mapping in a YAML file."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BofError(f"{path}: {error.strerror}") from error
    if not content:  # more likely a failed save than a wish for the defaults
        raise BofError(f"{path}: the file is empty")
    if len(content) > MAX_BYTES:
        raise BofError(f"{path}: larger than the limit of {MAX_BYTES // 1024} KiB")
    return parse(content, str(path))


def parse(content: bytes, source: str) -> dict[str, Any]:
    try:
        _check_size(YAML(typ="safe", pure=True).parse(content), source)
        data = YAML(typ="safe", pure=True).load(content)
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{source}, line {mark.line + 1}" if mark else source
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        if mark and "\xa0".encode() in content:  # as text from a web page or a word processor has
            problem += "; the file has non-breaking spaces, which YAML does not take for spaces"
        raise BofError(f"{where}: not valid YAML: {problem}") from error
    if not isinstance(data, dict | None):
        raise BofError(f"{source}: expected lines of the form 'key: value'")
    return data or {}


def from_json(text: str | bytes, model: type[M], source: str) -> M:
    """For the settings that the product stores itself."""
    try:
        data = json.loads(text)
    except RecursionError:
        raise BofError(f"{source}: nested too deeply") from None
    except ValueError as error:
        raise BofError(f"{source}: not valid JSON: {error}") from error
    return validate(data, model, source)


def validate(data: Mapping[str, Any], model: type[M], source: str) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        where = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            known = _keys_at(model, first["loc"][:-1])
            nearest = difflib.get_close_matches(str(first["loc"][-1]), known, n=1, cutoff=0)
            problem = f"unknown key; did you mean '{nearest[0]}'?" if nearest else "unknown key"
        else:
            problem = first["msg"].removeprefix("Value error, ")
            if isinstance(first["input"], str | int | float):
                problem += f" (got {first['input']!r:.60})"
        raise BofError(": ".join(filter(None, [source, where, problem]))) from error


def merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `overrides` laid over it. Mappings merge; everything else is replaced."""
    result = dict(base)
    for key, value in overrides.items():
        if isinstance(result.get(key), Mapping) and isinstance(value, Mapping | None):
            value = merged(result[key], value or {})
        result[key] = value
    return result


def annotated(section: BaseModel, indent: str = "") -> Iterator[str]:
    """The lines of a file that holds `section`, each value under its description."""
    values = section.model_dump(mode="json")
    for name, field in type(section).model_fields.items():
        yield from (f"{indent}# {line}" for line in (field.description or "").splitlines() if line)
        if isinstance(inner := getattr(section, name), BaseModel):
            yield f"{indent}{name}:"
            yield from annotated(inner, indent + "  ")
        else:
            yield f"{indent}{name}: {json.dumps(values[name], ensure_ascii=False)}"


def _check_size(stream: Iterator[events.Event], source: str) -> None:
    """Refuses deep nesting and alias bombs before anything is built from them."""
    count = 0
    open_collections: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in stream:
        if isinstance(event, events.CollectionStartEvent):
            open_collections.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES  # until it closes, an alias of it is a cycle
        elif isinstance(event, events.CollectionEndEvent):
            anchor, start = open_collections.pop()
            sizes[anchor] = count - start
        count += sizes.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if len(open_collections) > MAX_DEPTH:
            raise BofError(f"{source}: nested deeper than the limit of {MAX_DEPTH} levels")
        if count > MAX_VALUES:
            raise BofError(f"{source}: expands to more than the limit of {MAX_VALUES:,} values")


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if arguments := get_args(annotation):
        return [model for argument in arguments for model in _models_in(argument)]
    return [annotation] if isinstance(annotation, type) and issubclass(annotation, BaseModel) else []


def _keys_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    models = [model]
    for part in location:  # list indices, mapping keys and union tags name no field, and are passed over
        fields = [m.model_fields[part] for m in models if isinstance(part, str) and part in m.model_fields]
        models = [inner for field in fields for inner in _models_in(field.annotation)] or models
    return [field.alias or name for m in models for name, field in m.model_fields.items()]
