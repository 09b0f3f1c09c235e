"""Parse a simulated room, and write the same files as `parse`."""

import argparse
from pathlib import Path

from pointscene_core.cli.parse import add_network_arguments, load_parser, parse_and_save
from pointscene_core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        default=Path("pointscene_demo"),
        metavar="DIR",
        help="files go to DIR/room_<seed>/ (%(default)s)",
    )
    add("--seed", type=int, default=0, metavar="N", help="which room to simulate (%(default)s)")
    add_network_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from pointscene_core.data.simulator import Simulator
    from pointscene_core.prepare.cloud import RawCloud

    if args.seed < 0:
        raise InputError(f"the seed must not be negative, but is {args.seed}")
    parser, room = load_parser(args), Simulator().room(args.seed)
    name = f"simulated room {args.seed} ({len(room.boxes)} objects)"
    parse_and_save(parser, RawCloud(room.points), name, args.out / f"room_{args.seed}")
    return 0
