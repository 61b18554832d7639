"""One optimiser step of one network at a preset's full size: seconds and peak memory.

    python -m benchmarks.network_step paper korolev
    python -m benchmarks.network_step rao resnet50v2 --set weights.resnet50v2=null

The scans are simulated, and every layer learns. A batch needs no more memory than its largest
micro-batch, so `--scans` can shorten the wait.
"""

import argparse
import resource
import tempfile
from pathlib import Path
from time import perf_counter

from benchmarks.workload import simulated_scans
from neurocae.cohort.tasks import TASKS
from neurocae.config import load_settings
from neurocae.training.fitting import fit_network
from neurocae.training.loop import Callbacks


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("preset")
    parser.add_argument("network")
    parser.add_argument("--scans", type=int, help="default: one whole batch")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    unfrozen = ["finetune.epochs=1", "training.head_epochs=0", "training.unfreeze=[]", "device=cpu"]
    settings = load_settings(preset=options.preset, overrides=unfrozen + options.set)
    classes = TASKS[(settings.tasks or ["ad_vs_nc"])[0]].classes

    sizes: list[int] = []
    stepped: list[float] = []
    with tempfile.TemporaryDirectory() as scratch:
        count = options.scans or settings.training.batch_size
        scans = simulated_scans(Path(scratch), count, settings.preprocess.shape, classes)
        start = perf_counter()
        _, history = fit_network(
            options.network,
            scans,
            classes=classes,
            fit=settings.finetune,
            settings=settings,
            seed=0,
            callbacks=Callbacks(None, sizes.append, lambda history: stepped.append(perf_counter())),
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"{options.network} on {settings.preprocess.shape}: micro-batches of {sizes}, "
        f"loss {history[0]['loss']:.3f}, {stepped[0] - start:.0f} s with set-up, peak {peak:.1f} GB"
    )


if __name__ == "__main__":
    main()
