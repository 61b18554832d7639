"""The scans in a request: one file as it is, or several as base64 in MLflow's JSON forms."""

import base64
import json
from typing import Any

MAX_SCANS = 16

_MOST_JSON_VALUES = 10_000
_TOO_MANY = f"A request holds from 1 to {MAX_SCANS} scans, and little else."
_USAGE = (
    "Send a scan file as application/octet-stream, or application/json such as "
    '{"dataframe_records": [{"scan": "<the file in base64>"}]}. A request cannot name a file.'
)


class BadRequestError(Exception):
    """The message goes back to the client."""


def scans_in(body: bytes, content_type: str) -> list[bytes]:
    if content_type.partition(";")[0].strip().lower() != "application/json":
        return [body]
    # Parsed, many small values take twenty times their size. Base64 has none of these marks.
    if sum(map(body.count, b",[{")) > _MOST_JSON_VALUES:
        raise BadRequestError(_TOO_MANY)
    try:
        encoded = _column(json.loads(body))
        if not 0 < len(encoded) <= MAX_SCANS:
            raise BadRequestError(_TOO_MANY)
        # Some encoders break their lines.
        return [base64.b64decode(text.replace("\n", ""), validate=True) for text in encoded]
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise BadRequestError(_USAGE) from None


def _column(content: dict[str, Any]) -> list[str]:
    if split := content.get("dataframe_split"):
        return [row[split["columns"].index("scan")] for row in split["data"]]
    form = next((f for f in ("dataframe_records", "instances") if f in content), "inputs")
    rows = content[form]
    if isinstance(rows, dict):
        return [rows["scan"]] if isinstance(rows["scan"], str) else rows["scan"]
    return [row["scan"] for row in rows]
