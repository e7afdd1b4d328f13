"""The ``actgraph`` command."""

import contextlib
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from actgraph.errors import ActgraphError

_KEYWORD = re.compile(r" \([a-z_]+=(?:'\w+'|False)?\)")  # how the library spells an option


def run() -> int:
    """``main`` as a process of its own, which spends no time collecting what imports made."""
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # consoles that lack a letter
    try:
        from actgraph.cli.parser import parser

        options = parser().parse_args(arguments)
        from actgraph.cli import commands

        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            getattr(commands, options.command.replace("-", "_"))(options)
        sys.stdout.flush()
    except ActgraphError as error:
        say("error", error)
        return 1
    except MemoryError:
        say("error", "out of memory; split the patients into a folder of files, which is streamed")
        return 1
    except BrokenPipeError:  # the reader, such as head, has had enough
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        say("error", "interrupted; nothing was left half-written")
        return 130
    return 0


def say(kind: str, message: Any) -> None:
    """One line on standard error."""
    print(
        f"actgraph: {kind}: {_KEYWORD.sub('', ' '.join(str(message).splitlines()))}",
        file=sys.stderr,
    )


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    say("warning", message)
