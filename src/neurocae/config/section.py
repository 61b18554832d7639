"""The base class of every group of settings."""

from typing import get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

_WHOLE_NUMBER_LISTS = ("shape", "labels", "classes")


class Section(BaseModel):
    """The base of every group of settings: frozen, and strict about unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _split_lists(cls, value: object, about: ValidationInfo) -> object:
        kind = cls.model_fields[str(about.field_name)].annotation
        if tuple not in map(get_origin, (kind, *get_args(kind))):
            return value
        if not isinstance(value, str):
            return [value] if isinstance(value, int | float) else value
        parts = [part.strip() for part in value.split(",")]
        if about.field_name not in _WHOLE_NUMBER_LISTS and any(part.isdigit() for part in parts):
            raise ValueError("That may be a decimal comma. Write points and brackets: [0, 0.5]")
        return parts
