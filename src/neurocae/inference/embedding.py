"""An encoder's maps of a scan as one row of features."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from torch import Tensor
from torch.nn import functional

MOST_FEATURES = 2048


def pooled_grid(channels: int, grid: Sequence[int]) -> list[int]:
    """Find the finest grid of about equal cells with at most `MOST_FEATURES`, or else one cell."""
    counts = list(grid)
    while math.prod(counts) > max(1, MOST_FEATURES // channels):
        divided = (axis for axis, count in enumerate(counts) if count > 1)
        counts[max(divided, key=lambda axis: counts[axis] / grid[axis])] -= 1
    return counts


def pooled(code: Tensor) -> np.ndarray:
    """Average one scan's maps to features, channel by channel. A plain vector stays as it is."""
    if code.ndim == 5:
        x, y, z = pooled_grid(code.shape[1], code.shape[2:])
        code = functional.adaptive_avg_pool3d(code, (x, y, z))
    # Through text, so that a table has float32's 8 digits and not 17.
    return code.flatten().float().cpu().numpy().astype(str).astype(float)


def feature_table(
    rows: Sequence[dict[str, object]], features: Mapping[int, np.ndarray]
) -> pd.DataFrame:
    """Join the scans' rows to their `features`, given by row number. Other rows get NaN."""
    table = pd.DataFrame(rows, columns=["path", "status", "reason", "subject", "session"])
    numbers = pd.DataFrame(np.stack(list(features.values())), index=list(features))
    return table.join(numbers.add_prefix("feature_"))
