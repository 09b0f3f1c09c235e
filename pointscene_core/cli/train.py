"""Train or fine-tune PQ-Transformer, DOCTR or the shape model."""

import argparse
from pathlib import Path
from typing import Any


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("network", choices=("pq", "doctr", "shape"))
    parser.add_argument("recipe", type=Path, nargs="?", help="a YAML file; flags override it")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for weights; a stopped run resumes")
    parser.add_argument("--data", type=_folder, nargs="+", metavar="DIR", help="data sets, drawn from in equal shares")
    parser.add_argument("--validation", type=_folder, metavar="DIR", help="a data set to score at each checkpoint")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--steps", type=int)
    length.add_argument("--minutes", type=float)
    parser.add_argument("--batch", type=int, help="samples in a step, for each process")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--init", metavar="DIR", help="start from these weights, or from the `shipped` ones")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N (default: auto)")
    parser.add_argument("--ops", default="auto", choices=("auto", "reference", "upstream"))


def run(args: argparse.Namespace) -> int:
    from pointscene_core.models.devices import choose_device
    from pointscene_core.ops.backend import use_backend
    from pointscene_core.training.recipe import read_recipe
    from pointscene_core.training.run import run_training

    data = {"sources": args.data and [{"path": path} for path in args.data], "validation": args.validation}
    flags = {name: getattr(args, name) for name in ("steps", "minutes", "batch", "seed", "init")}
    device = choose_device(args.device)
    recipe = read_recipe(args.recipe, _given(flags) | {"data": _given(data)}, on_gpu=device.type == "cuda")
    with use_backend(args.ops):
        scores = run_training(args.network, recipe, args.out, device)
    print(
        f"{args.network} weights are in {args.out}",
        *(f"{name} {value:.1f}" for name, value in scores.items()),
        sep="; ",
    )
    return 0


def _folder(text: str) -> str:
    """`data/` and `./data` as `data`, so that a stopped run is known again."""
    return str(Path(text))


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
