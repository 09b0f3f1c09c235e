"""Make labelled rooms to train and test on."""

import argparse
import os
from pathlib import Path

from pointscene_core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--out", type=Path, metavar="DIR", help="folder for the rooms; those already there are kept")
    target.add_argument("--write-pack", type=Path, metavar="FILE", help="store the models of --catalog in one file")
    parser.add_argument("--rooms", type=int, default=100, metavar="N", help="how many rooms (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the first room; the others count up (default: 0)")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)), help="default: one a core")
    parser.add_argument("--catalog", type=Path, metavar="PATH", help="Sweet Home 3D furniture folder, or a pack of it")
    parser.add_argument("--split", choices=("train", "test"), default="train", help="the two share no furniture")
    parser.add_argument("--hard", action="store_true", help="messier rooms and worse scans, for testing")
    parser.add_argument("--flats", action="store_true", help="whole flats, for testing rooms and doorways")
    parser.add_argument("--robots", action="store_true", help="only maps made by robots and lidars")


def run(args: argparse.Namespace) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # read when NumPy loads; the workers already fill the cores
    from pointscene_core.data.furniture import write_pack
    from pointscene_core.data.simulator import Simulator
    from pointscene_core.data.simulator.dataset import write_rooms

    if args.write_pack:
        if args.catalog is None:
            raise InputError("--write-pack needs --catalog")
        write_pack(args.catalog, args.write_pack)
        print(f"wrote {args.write_pack}")
        return 0
    if min(args.rooms, args.workers) < 1 or args.seed < 0:
        raise InputError("--rooms and --workers must be at least 1, and --seed at least 0")
    simulator = Simulator(args.catalog, args.split, args.hard, args.flats, args.robots)
    made = write_rooms(simulator, args.out, range(args.seed, args.seed + args.rooms), args.workers)
    print(f"made {made} rooms in {args.out}" + (f"; {args.rooms - made} were there" if made < args.rooms else ""))
    return 0
