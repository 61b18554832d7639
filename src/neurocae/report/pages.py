"""Render the templates as self-contained HTML. Every value is escaped."""

import base64
import mimetypes
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from neurocae.cohort.columns import heading_of
from neurocae.report import formatting
from neurocae.report.formatting import model_colour
from neurocae.support.plurals import class_counts, listed


def data_uri(path: Path) -> str:
    """Encode a file for embedding in a page."""
    kind, _ = mimetypes.guess_type(path)
    return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"


def render(template: str, **values: Any) -> str:
    """Render a file of `templates/`. An undefined variable is an error."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "class_counts": class_counts,
        "class_name": formatting.class_name,
        "data_uri": data_uri,
        "heading": heading_of,
        "headings": formatting.headings,
        "listed": listed,
        "metric_name": formatting.METRIC_NAMES.__getitem__,
        "model_colour": model_colour,
        "model_phrase": formatting.model_phrase,
        "model_title": formatting.model_title,
        "number": formatting.number,
        "p_value": formatting.p_value,
        "signed": formatting.signed,
        "span": formatting.span,
    }
    environment.tests["missing"] = pd.isna
    return environment.get_template(template).render(**values)
