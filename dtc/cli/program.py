"""Parsing the command line, running one command, and turning its end into an exit code."""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any, NoReturn

from dtc.display import show_progress
from dtc.errors import ClusterError, InputError
from dtc.version import VERSION

# Each is a module here with PURPOSE, EXAMPLE, add_arguments(parser) and run(args) -> Summary.
COMMANDS = [
    "complete",
    "fit",
    "predict",
    "ingest",
    "evaluate",
    "report",
    "info",
    "simulate",
]

BAD_INPUT, STORAGE_FAILED, CLUSTER_FAILED, INTERRUPTED, TERMINATED = 2, 74, 75, 130, 143


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds as Ctrl-C does so that checkpoints stay and partial files go."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **settings)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # as in --bounds -1,1

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def main(argv: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # or the last collection would spend 0.3 s on the libraries
    try:
        parser = build_parser()
        args = parser.parse_args(argv)
        if args.command is None:
            parser.print_help()
            return BAD_INPUT
        with _unwinding_on_sigterm(), nullcontext() if args.quiet else show_progress():
            summary = args.run(args)
        summary.show(as_json=args.json)
    except InputError as error:
        return _fail(error, BAD_INPUT)
    except ClusterError as error:
        return _fail(error, CLUSTER_FAILED)
    except BrokenPipeError:  # as under `dtc info | head -1`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        return _fail(error, STORAGE_FAILED)
    except _Terminated:
        return _fail("terminated", TERMINATED)
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except Exception as error:
        if os.environ.get("DTC_TRACEBACK"):
            raise
        return _fail(f"unexpected {type(error).__name__}: {error} (DTC_TRACEBACK=1 shows where)", 1)
    return 0


def build_parser() -> argparse.ArgumentParser:
    modules = {name: import_module(f"dtc.cli.{name}") for name in COMMANDS}
    examples = "\n".join(f"  {module.EXAMPLE}" for module in modules.values())
    parser = _Parser(
        prog="dtc",
        description="Fill the gaps in multiway data and remove its noise.",
        epilog=f"examples:\n{examples}\n\n`dtc COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"dtc {VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for name, module in modules.items():
        command = commands.add_parser(
            name,
            help=module.PURPOSE,
            description=f"{module.PURPOSE[0].upper()}{module.PURPOSE[1:]}.",
            epilog=f"example:\n  {module.EXAMPLE}",
        )
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the summary as JSON")
        command.add_argument("-q", "--quiet", action="store_true", help="show no progress")
        command.set_defaults(run=module.run)
    return parser


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    def unwind(*_: object) -> NoReturn:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _fail(cause: object, code: int) -> int:
    print("dtc:", " ".join(str(cause).splitlines()), file=sys.stderr)
    return code
