"""Self-contained HTML from the templates. Every value is escaped."""

import base64
import mimetypes
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from neurocae.report import wording
from neurocae.report.colours import model_colour
from neurocae.support.plurals import class_counts, listed


def data_uri(path: Path) -> str:
    kind, _ = mimetypes.guess_type(path)
    return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "class_counts": class_counts,
        "data_uri": data_uri,
        "listed": listed,
        "model_colour": model_colour,
        "model_phrase": wording.model_phrase,
        "model_title": wording.model_title,
        "p_value": wording.p_value,
        "signed": wording.signed,
    }
    environment.tests["missing"] = pd.isna
    return environment.get_template(template).render(**values)
