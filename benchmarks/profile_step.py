"""Where the time of training goes, by operator, on simulated scans.

OMP_NUM_THREADS=1 python -m benchmarks.profile_step icae finetune --preset paper
"""

import argparse
import tempfile
from pathlib import Path
from time import perf_counter

import torch

from benchmarks.workload import CLASSES, simulated_scans
from neurocae.config import load_settings
from neurocae.training.checkpoint import History
from neurocae.training.fitting import fit_network
from neurocae.training.loop import Callbacks

_SCANS, _EPOCHS, _ROWS = 10, 5, 15


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("network")
    parser.add_argument("step", choices=["finetune", "pretrain"])
    parser.add_argument("--preset")
    parser.add_argument("--grid", type=int, nargs=3, default=[120, 160, 120])
    options = parser.parse_args()
    overrides = ["device=cpu", f"{options.step}.epochs={_EPOCHS}"]
    settings = load_settings(preset=options.preset, overrides=overrides)
    profiler, marks = torch.profiler.profile(), []

    def after_an_epoch(history: History) -> None:
        """Profile all epochs but the first two, which compile kernels and fault memory in."""
        if len(history) == 2:
            profiler.start()
            marks.append(perf_counter())
        elif len(history) == _EPOCHS:
            marks.append(perf_counter())
            profiler.stop()

    with tempfile.TemporaryDirectory() as folder:
        fit_network(
            options.network,
            simulated_scans(Path(folder), _SCANS, options.grid),
            classes=CLASSES if options.step == "finetune" else (),
            fit=getattr(settings, options.step),
            settings=settings,
            seed=0,
            callbacks=Callbacks(on_epoch=after_an_epoch),
        )
    total = marks[1] - marks[0]
    seconds = {event.key: event.self_cpu_time_total / 1e6 for event in profiler.key_averages()}
    seconds["outside torch: unpacking, the warp, Python"] = total - sum(seconds.values())
    print(f"{1000 * total / (_SCANS * (_EPOCHS - 2)):.0f} ms per scan")
    for name in sorted(seconds, key=lambda name: -seconds[name])[:_ROWS]:
        print(f"{seconds[name] / total:6.1%}  {name}")


if __name__ == "__main__":
    main()
