"""Check training on a GPU, then time it against a plain loop with CPU data workers.

    pip install torch monai numba nibabel scipy pandas pydantic pyyaml rich safetensors \\
        joblib threadpoolctl
    PYTHONPATH=src python -m benchmarks.gpu

It runs from a checkout, needs no other package, and exits with 1 if a check fails.
`--device cpu` tries the script itself. See docs/training-speed.md.
"""

import sys

from benchmarks.training import command_line, compare
from benchmarks.workload import in_own_process
from neurocae.support.errors import UserError


def main() -> int:
    parser = command_line(__doc__, scans=1500, plain_scans=1500)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    options = parser.parse_args()
    try:
        passed = in_own_process("benchmarks.gpu_checks:run_checks", options.device)
    except UserError:
        parser.error("torch finds no CUDA device. Install its CUDA build, or give --device cpu.")
    compare(options, device=options.device, tracked=False)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
