"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

lazy from neurocae.config import Settings, load_settings

Preset = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="demo, tiny, paper or rao. Your edits to params.yaml still apply."
    ),
]
Params = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A YAML file of settings. Default: params.yaml, if there."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="One setting, such as cv.folds=3; repeatable."),
]
ModelSource = Annotated[
    str, typer.Argument(metavar="MODEL", help="models:/NAME@ALIAS, or a model folder.")
]
Scans = Annotated[
    list[Path],
    typer.Argument(
        help="Raw T1 scans (files or DICOM folders), folders of scans, or cohort tables."
    ),
]
Orientation = Annotated[
    str | None,
    typer.Option(help="Where the voxel axes point, overriding the header but not a table: ASL."),
]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]


def read_settings(preset: str | None, params: Path | None, overrides: list[str] | None) -> Settings:
    if params is None and Path("params.yaml").exists():
        params = Path("params.yaml")
    return load_settings(preset=preset, params=params, overrides=overrides or ())
