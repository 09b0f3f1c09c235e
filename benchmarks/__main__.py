"""Time each stage and interface beside the other back ends, and print a Markdown table."""

import argparse

import torch

from benchmarks import accuracy, inference, interfaces, streams, training
from pointscene_core.models.devices import choose_device

SECTIONS = {
    "parse": inference.parsing,
    "passes": inference.cloud_passes,
    "papers": inference.papers,
    "unet": inference.sparse_unet,
    "buildings": inference.buildings,
    "streams": streams.updates,
    "cli": interfaces.command_line,
    "ros": interfaces.ros,
    "simulator": training.simulating,
    "training": training.training,
    "accuracy": accuracy.accuracy,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    device = choose_device(args.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    print(f"{name}, PyTorch {torch.__version__}\n\n| Work | Result | Detail |\n|---|---|---|")
    for section in args.only:
        for row in SECTIONS[section](device):
            print(f"| {row.work} | {row.value:,.{2 if row.value < 10 else 1}f} {row.unit} | {row.detail} |", flush=True)


main()
