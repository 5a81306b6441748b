"""CSV that a spreadsheet opens as text and numbers, never as formulas."""

import csv
import io
from collections.abc import Iterable, Sequence

from fastapi import Response

from opverdict.core.text import visible

_FORMULA_SIGNS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # the last are full-width


class CsvResponse(Response):
    media_type = "text/csv"


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Numbers stay numbers, and None is an empty field."""
    text = io.StringIO()
    # Quoted, or a spreadsheet that splits at semicolons or tabs would start a new cell within a field.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)
    return visible(text.getvalue())


def csv_download(filename: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> CsvResponse:
    """`filename` is ours, never a user's text. Without the byte order mark, Excel would not read UTF-8."""
    headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return CsvResponse(csv_text(header, rows).encode("utf-8-sig"), headers=headers)


def _inert(value: object) -> object:
    if isinstance(value, str) and (
        value.startswith(("\t", "\r")) or value.lstrip().startswith(_FORMULA_SIGNS)
    ):
        return f"'{value}"
    return value
