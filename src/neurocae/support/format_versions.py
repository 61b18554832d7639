"""Version numbers of stored formats. Raise one with every change, and migrate on reading."""

from collections.abc import Mapping
from typing import Any

from neurocae.support.errors import UserError

# Format 2 only adds to format 1: targets, table columns as inputs, encoders and inherited
# signatures. So format 1 needs no migration.
RUN_FORMAT = 2
MODEL_FORMAT = 2


def require_format(content: Mapping[str, Any], newest: int, *, source: object) -> None:
    """Reject content that is stored in a newer format than this release reads."""
    if content["format"] > newest:
        raise UserError(
            f"{source} has format {content['format']}, and this neurocae reads up to {newest}. "
            "Upgrade neurocae."
        )
