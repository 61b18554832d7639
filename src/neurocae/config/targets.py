"""What a task predicts. The built-in tasks and the user's `targets` are entries of one kind."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from neurocae.config.section import Section
from neurocae.support.plurals import listed

ENCODER = "encoder"
"""Stands in a task's place in the name of a model that is only pretrained."""

Heading = Annotated[str, Field(min_length=1, max_length=100, coerce_numbers_to_str=True)]
_MOST_CLASSES = 20
_RESERVED = (ENCODER, "autoencoders", "cohort", "methods")  # Our own files have these names.


def _target_name(name: str) -> str:
    # It goes into folders, registered models' names and MLflow metrics as it is.
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name) or name in _RESERVED:
        raise ValueError(
            "Name it with up to 40 letters (a-z), digits, dashes and underscores, and not "
            + listed(_RESERVED, "or")
        )
    return name


TargetName = Annotated[str, AfterValidator(_target_name)]


class Target(Section):
    """A column of the cohort table to predict."""

    column: Heading
    classes: tuple[Heading, ...] | None = None
    """The values to tell apart; of two, the first is positive. Without them it is a number."""
    transfer_from: str | None = None
    """Another task, whose network of the same fold this one starts from."""

    @field_validator("classes", mode="before")
    @classmethod
    def _words_for_booleans(cls, classes: object) -> object:
        if isinstance(classes, list | tuple):  # YAML reads yes and true alike.
            return [("yes" if it else "no") if isinstance(it, bool) else it for it in classes]
        return classes

    @field_validator("classes")
    @classmethod
    def _are_distinct(cls, classes: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if classes is None:
            return None
        if not 2 <= len({name.casefold() for name in classes}) == len(classes) <= _MOST_CLASSES:
            raise ValueError(f"Give 2 to {_MOST_CLASSES} different classes, or none for a number")
        if not all(name.isprintable() for name in classes):
            raise ValueError("A class has a control character")
        return classes


def _diagnoses(*classes: str, transfer_from: str | None = None) -> Target:
    return Target(column="diagnosis", classes=classes, transfer_from=transfer_from)


BUILT_IN_TARGETS = {
    "ad_vs_nc": _diagnoses("AD", "NC"),
    "pmci_vs_nc": _diagnoses("pMCI", "NC"),
    "smci_vs_nc": _diagnoses("sMCI", "NC"),
    "pmci_vs_ad": _diagnoses("pMCI", "AD"),
    "smci_vs_ad": _diagnoses("sMCI", "AD"),
    "pmci_vs_smci": _diagnoses("pMCI", "sMCI", transfer_from="ad_vs_nc"),
    "ad_mci_nc": _diagnoses("AD", "MCI", "NC"),
}
DEFAULT_TASKS = ("ad_vs_nc", "pmci_vs_smci")
