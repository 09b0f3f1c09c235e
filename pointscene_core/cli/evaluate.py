"""Score the networks on a data set from `simulate` or `prepare`."""

import argparse
import json
from pathlib import Path

from pointscene_core.cli.parse import add_network_arguments
from pointscene_core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a folder of .room files")
    add_network_arguments(parser)
    add("--raw", action="store_true", help="score one network's own output, as its paper does, not the assembled scene")
    add("--axis-aligned", action="store_true", help="compare boxes by their bounds, for ScanNet's axis-aligned labels")
    add("--lfd", action="store_true", help="add mesh AP by light-field distance, which is slow")
    add("--copies", type=int, default=1, metavar="N", help="score each room N times, turned and mirrored (default: 1)")
    add("--json", type=Path, metavar="FILE", help="also write the report to this file")


def run(args: argparse.Namespace) -> int:
    from pointscene_core.data.sample import sample_paths
    from pointscene_core.evaluation.evaluator import LOWEST_SCORE, evaluate
    from pointscene_core.evaluation.metrics.tables import format_report
    from pointscene_core.files import write_named
    from pointscene_core.parser import SceneParser

    if args.raw and args.model == "both":
        raise InputError("--raw scores one network: set --model pq or --model doctr")
    if not 0 <= args.min_score <= 1:
        raise InputError(f"the minimum score must be from 0 to 1, not {args.min_score}")
    if args.copies < 1:
        raise InputError(f"--copies must be 1 or more, not {args.copies}")
    sample_paths(args.data)  # refuses a wrong folder before the networks are loaded
    lowest = min(args.min_score, LOWEST_SCORE)
    parser = SceneParser(args.model, args.device, args.ops, args.weights, lowest, quality=args.quality)
    report = evaluate(
        parser,
        args.data,
        args.min_score,
        raw=args.raw,
        axis_aligned=args.axis_aligned,
        light_fields=args.lfd,
        copies=args.copies,
    )
    print(format_report(report))
    if args.json:
        write_named(args.json, (json.dumps(report, indent=1) + "\n").encode())
    return 0
