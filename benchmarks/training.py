"""Training on the CPU against a plain PyTorch loop: time per scan, peak memory, and their ratios.

    python -m benchmarks.training
    python -m benchmarks.training --grid 176 10 176 --scans 200 --plain-scans 50

The scans are simulated. Each row runs in a process of its own. See docs/training-speed.md.
"""

import argparse
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

from benchmarks.workload import Cost, Workload, in_own_process, simulated_scans
from neurocae.config import load_settings
from neurocae.config.network_table import NETWORKS
from neurocae.support.machine import cores

_STEPS = ("finetune", "pretrain")
_NETWORKS = ("nae", "tcae", "icae")


def command_line(
    description: str | None, *, scans: int, plain_scans: int
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--grid", type=int, nargs=3, default=[120, 160, 120])
    parser.add_argument("--steps", nargs="+", choices=_STEPS, default=_STEPS)
    parser.add_argument("--networks", nargs="+", choices=_NETWORKS, default=_NETWORKS)
    parser.add_argument("--scans", type=int, default=scans, help="in neurocae's cohort")
    parser.add_argument("--epochs", type=int, default=3, help="of neurocae's fits")
    parser.add_argument("--plain-scans", type=int, default=plain_scans, help="in its one epoch")
    return parser


def compare(options: argparse.Namespace, *, device: str, tracked: bool) -> None:
    """Print a Markdown table. Each network is set against its own plain loop."""
    paper = load_settings(preset="paper", overrides=[f"device={device}"])
    defaults = load_settings(overrides=[f"device={device}"])
    augmented = defaults.model_copy(update={"augment": paper.augment})
    # The plain loop takes the first variant's settings. All variants of a network augment alike.
    variants_of = {
        "nae": {"defaults": defaults},
        "tcae": {"defaults": defaults},
        "icae": {"`paper` preset": paper, "defaults, augmented": augmented},
    }
    print(f"Simulated scans of {'×'.join(map(str, options.grid))}, {device}, {cores()} threads\n")
    print("| step | network | loop | ms per scan | peak GB | times faster | times less memory |")
    print("| --- | --- | --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        scans = simulated_scans(Path(folder), max(options.scans, options.plain_scans), options.grid)
        for step, (network, variants) in product(options.steps, variants_of.items()):
            pretraining, row = step == "pretrain", f"{step} | `{network}`"
            if network not in options.networks or (pretraining and NETWORKS[network].closed_form):
                continue  # Its autoencoder is solved, so there is no loop to compare.
            first = next(iter(variants.values()))
            work = Workload(network, scans[: options.plain_scans], first, pretraining, epochs=1)
            plain = in_own_process("benchmarks.plain_loop:cost", work)
            _print_row(f"{row} | plain PyTorch", plain, plain)
            if NETWORKS[network].reads_intensities:  # So fast that gzip takes much of the time.
                unzipped = in_own_process(
                    "benchmarks.plain_loop:cost", replace(work, suffix=".nii")
                )
                _print_row(f"{row} | plain PyTorch, from `.nii`", unzipped, plain)
            for name, settings in variants.items():
                cohort = scans[: options.scans]
                work = Workload(network, cohort, settings, pretraining, options.epochs, tracked)
                ours = in_own_process("benchmarks.product_loop:cost", work)
                _print_row(f"{row} | neurocae, {name}", ours, plain)


def _print_row(names: str, cost: Cost, plain: Cost) -> None:
    print(
        f"| {names} | {cost.ms_per_scan:.1f} | {cost.peak_gb:.2f} "
        f"| {plain.ms_per_scan / cost.ms_per_scan:.1f} | {plain.peak_gb / cost.peak_gb:.1f} |",
        flush=True,
    )


if __name__ == "__main__":
    # More scans than stay in memory at the default grid, so that reading files counts too.
    arguments = command_line(__doc__, scans=40, plain_scans=30).parse_args()
    compare(arguments, device="cpu", tracked=True)
