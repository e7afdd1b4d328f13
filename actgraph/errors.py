"""One family of exceptions, and the phrases that their messages share."""

import contextlib
import importlib
import numbers
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from types import ModuleType
from typing import Any


class ActgraphError(Exception):
    """Anything that actgraph refuses. The message names the cause and the cure."""


class InputError(ActgraphError, ValueError):
    """A file, array or argument cannot be used as it is."""


class OutputError(ActgraphError, OSError):
    """A result could not be written. Nothing was left half-written."""


class MissingDependency(ActgraphError, ImportError):
    """An optional library is not installed."""


class ActgraphWarning(UserWarning):
    """Something deserves a look, but the result stands."""


def option(name: str, value: str = "") -> str:
    """An option as both the command and the library spell it."""
    flag = "--" + name.replace("_", "-")
    return f"{flag} {value} ({name}={value!r})" if value else f"{flag} ({name}=)"


def quoted(value: Any) -> str:
    """A user's value, short and on one line."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def some(values: Iterable[Any], most: int = 4) -> str:
    """The first few values, quoted."""
    shown = [quoted(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def whole(name: str, value: Any, low: int, high: int | None = None) -> int:
    """The argument as an int, if it is one within the bounds."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    bounds = f"of {low} or more" if high is None else f"from {low} to {high:,}"
    raise InputError(f"{option(name)} must be a whole number {bounds}, not {value!r}")


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option(name)} must be one of {', '.join(choices)}, not {value!r}")
    return value


@contextlib.contextmanager
def damage_named(name: str) -> Iterator[None]:
    """Turn whatever a damaged file makes its library raise into one error."""
    try:
        yield
    except (ActgraphError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:160]
        raise InputError(
            f"{name} is truncated or damaged ({cause}); copy or save it again"
        ) from error


def extra(module: str, name: str) -> ModuleType:
    """Import a module that one of the package's extras provides."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise MissingDependency(
            f"this needs {package}: run 'pip install {package}', or install actgraph's "
            f"'{name}' extra"
        ) from error
