"""Turn indoor point clouds into object boxes, walls, rooms and meshes."""

import argparse
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from pointscene_core.cli.wording import in_flags
from pointscene_core.errors import InputError

COMMANDS = ("parse", "view", "export", "demo", "simulate", "prepare", "teach", "train", "evaluate")
INTERRUPTED = 130  # the shell's status for SIGINT


def build_parser(words: Sequence[str]) -> argparse.ArgumentParser:
    """Only the command that `words` begin with is imported; without one, all are, for the help text."""
    parser = argparse.ArgumentParser(prog="pointscene", description=__doc__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in [name for name in COMMANDS if name in words[:1]] or COMMANDS:
        module = import_module(f"pointscene_core.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = _with_axes_attached(sys.argv[1:] if argv is None else argv)
    args = build_parser(words).parse_args(words)
    try:
        return args.run(args)
    except (InputError, OSError) as error:
        print(f"pointscene: {in_flags(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED


def _with_axes_attached(argv: Sequence[str]) -> list[str]:
    """`--up -y` as `--up=-y`, since argparse would take the axis for a flag."""
    words: list[str] = []
    for word in argv:
        if words[-1:] == ["--up"] and re.fullmatch("[-+][xyz]", word):
            words[-1] += f"={word.removeprefix('+')}"
        else:
            words.append(word)
    return words
