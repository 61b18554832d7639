"""The limits by which an importer gives a scan its label. `--help` reads them, so no pandas."""

import math
from dataclasses import dataclass

from neurocae.cohort.progression import GRACE_MONTHS, HORIZON_MONTHS
from neurocae.support.errors import UserError


@dataclass(frozen=True, kw_only=True)
class Rules:
    horizon: float = HORIZON_MONTHS
    """Months within which MCI must turn to dementia to be pMCI."""
    window: float = 90
    """Days that may lie between a scan and the diagnosis that it takes."""
    min_age: float = 60
    """OASIS subjects under this age stay unlabelled."""

    def __post_init__(self) -> None:
        if not GRACE_MONTHS < self.horizon < math.inf:
            raise UserError(f"The horizon is {self.horizon:g}. Give over {GRACE_MONTHS} months.")
        if not self.window >= 0:
            raise UserError(f"The window is {self.window:g}. Give 0 days or more.")
        if not self.min_age >= 0:
            raise UserError(f"The minimum age is {self.min_age:g}. Give 0 years or more.")
