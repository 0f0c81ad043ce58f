"""The settings that map a lab's files onto the trial table. They are data, never code."""

import json
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from bayesrl.errors import DataError
from bayesrl.wording import listing, suggest


def settings_error(error: ValidationError, origin: str) -> DataError:
    """Give the first thing that is wrong with some settings, and the key where it is."""
    # A misspelt key also leaves the right one missing, but it is the cause.
    first = min(error.errors(), key=lambda found: found["type"] == "missing")
    keys = [key for key in first["loc"] if isinstance(key, str) and "[" not in key]
    path = ".".join(key for key in keys if key not in ("int", "float", "str", "Payoff"))
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "unexpected_keyword_argument":
        message = "there is no such setting."
    return DataError(": ".join(filter(None, [origin, path, message])))


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float | np.generic) else value


def _as_list(value: Any) -> Any:
    return [value] if np.isscalar(value) or isinstance(value, Mapping) else value


Text = Annotated[str, BeforeValidator(_as_text)]
type Several[T] = Annotated[list[T], BeforeValidator(_as_list)]


class Settings(BaseModel):
    """A table of settings that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"{key!r} is not a setting. {suggest(key, cls.model_fields)}")
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: str) -> Self:
        """Validate `values`, naming `origin` and the key in any error."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise settings_error(error, origin) from None


class Range(Settings):
    """The numbers from `min` to `max`, both included."""

    min: float = -np.inf
    max: float = np.inf


def _as_test(value: Any) -> Any:
    return Range.model_validate(value) if isinstance(value, Mapping) else _as_list(value)


type Tests = dict[str, Annotated[list[Text] | Range, BeforeValidator(_as_test)]]


def as_entry(value: Any) -> Any:
    """Let a path stand for a table of settings that has only a path."""
    return {"path": os.fspath(value)} if isinstance(value, str | os.PathLike) else value


class Format(Settings):
    """A file's format, where it is not evident."""

    header: bool | list[str] | None = None
    delimiter: str | None = Field(default=None, pattern=r"^[\t -!#-~]$")
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    variable: str | None = None


class People(Format):
    """A file of covariates with a row a person, and its column of ids."""

    path: str
    id: str | None = None


class Layout(Format):
    """How to read a table. docs/study-files.md explains each setting."""

    # What the columns and their values mean
    columns: dict[str, Several[int | str]] = {}
    codes: dict[str, dict[Text, Text]] = {}
    options: Several[Text] = []
    positions: Several[Text] = []
    positions_where: Several[Tests] = []
    missed: Several[Text] = []
    no_feedback: Several[Tests] = []
    no_forgone: Several[Tests] = []
    people: Annotated[People, BeforeValidator(as_entry)] | None = None
    # Which rows count
    keep: Tests = {}
    drop: Tests = {}
    drop_where: Several[Tests] = []
    # Answers to what a file leaves open
    same_id: Literal["different_people", "new_episode", "continue"] | None = None
    blocks: Literal["new_episode", "continue"] | None = None
    episodes: Literal["new_episode", "continue"] | None = None
    reward_from: Literal["next", "previous"] | None = None
    match_case: bool | None = None


class FileEntry(Settings):
    """A path or pattern, with columns to add to its rows and columns to rename."""

    path: str
    set: dict[str, Text] = {}
    rename: dict[str, str] = {}


def only(found: list[str], stated: str | None, setting: str) -> str:
    """Choose the sheet or variable that holds the table."""
    if stated in found or (stated is None and len(found) == 1):
        return stated or found[0]
    raise DataError(f'set {setting} = "..." to the one that holds the table: {listing(found)}.')


def toml_pair(key: str, value: Any) -> str:
    """Spell a setting as a line of a study file."""
    return f"{key if re.fullmatch(r'[A-Za-z0-9_]+', key) else as_toml(key)} = {as_toml(value)}"


def as_toml(value: Any) -> str:
    """Spell a setting's value as a study file has it."""
    if isinstance(value, dict):
        return f"{{ {', '.join(toml_pair(key, item) for key, item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
