"""The entry point. Each command's module has `register(subparsers)`, and imports heavy libraries only when it runs."""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from canoseg_ros.errors import CanosegError

COMMANDS = ("catalog", "train", "detect", "scene", "changes")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="canoseg", description="Find known faces to pick, and what changed in a place."
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in COMMANDS:
        import_module(f"canoseg_ros.cli.{command}").register(subparsers)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status."""
    gc.set_threshold(100_000)  # by default, collections add half a second to imports and to reading a large catalog
    args = make_parser().parse_args(arguments)
    logging.basicConfig(format="canoseg: %(message)s")
    try:
        status: int = args.run(args) or 0
        sys.stdout.flush()
    except BrokenPipeError:  # as in `canoseg catalog list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (CanosegError, OSError) as error:
        print(f"canoseg: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status
