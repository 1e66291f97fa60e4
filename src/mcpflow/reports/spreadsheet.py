"""An evaluation as CSV, in which a spreadsheet finds no formula and turns no name into a number or a date."""

import csv
import io
import re
import unicodedata

from mcpflow.output import shortened
from mcpflow.reports.terminal import printable
from mcpflow.results.report import Report

BYTE_ORDER_MARK = "\ufeff"
"""Without it, Excel reads a file in the system's old encoding."""

# Excel holds 32,767 UTF-16 units in a cell, and reads what is beyond as new rows, outside the quotes.
_MAX_CELL_CHARS = 16_000

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_NOT_TAKEN_FOR_TEXT = re.compile(
    rf"""
      [-=+@'\#]                                                        # a formula, an error, or the guard itself
    | (?:true|false) \Z
    | (?=\D*\d) (?:[-+\d\s.,:/%$€£¥()etz] | {_MONTH} | [ap]m)++ \Z      # a number, a date or a time
    """,
    re.IGNORECASE | re.VERBOSE,
)


def render_csv(report: Report) -> str:
    """The rows of `Report.to_records()`."""
    rows, text = report.to_records(), io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    if rows:
        writer.writerow(map(_cell, rows[0]))
    writer.writerows(map(_cell, row.values()) for row in rows)
    return BYTE_ORDER_MARK + text.getvalue()


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = shortened(printable(value.replace("\r\n", "\n")), _MAX_CELL_CHARS)
    # Some spreadsheets skip leading space, and read a full-width sign as the plain one.
    return f"'{text}" if _NOT_TAKEN_FOR_TEXT.match(unicodedata.normalize("NFKC", text).strip()) else text
