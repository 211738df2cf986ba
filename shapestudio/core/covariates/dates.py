"""Dates as people write them, and as points in time."""

import re
from datetime import datetime, timedelta

DATE_ORDERS = {"dmy": "day first", "mdy": "month first"}
# The first date that can be written as one number, as DICOM does.
FIRST_COMPACT_DATE = 1900_01_01

_EPOCH = datetime(2000, 1, 1)
_GREGORIAN_YEAR = timedelta(days=365.2425)
# Not the locale's names: a table must read the same on every computer.
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:length]: n for n, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, len(name))}
_TIME = (
    r"(?:[t ,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r"(?:z|utc|(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d))?)?"
)
_YEAR, _DAY, _NAME = r"(?P<year>\d{4}|\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})"
_CERTAIN_FORMS = tuple(
    re.compile(form + _TIME)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",  # as in DICOM
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
        rf"{_DAY}[-/. ]*{_NAME}[-/., ]*{_YEAR}",
        rf"{_NAME}[. ]+{_DAY}[, ]+{_YEAR}",
    )
)
_ORDERED_FORMS = {
    "dmy": re.compile(rf"(?P<day>\d\d?)([-/.]) ?(?P<month>\d\d?)\2 ?{_YEAR}{_TIME}"),
    "mdy": re.compile(rf"(?P<month>\d\d?)([-/.]) ?(?P<day>\d\d?)\2 ?{_YEAR}{_TIME}"),
}


def parse_date(text: str, order: str = "") -> datetime | None:
    """Read a date, with its time of day if it has one.

    Parameters
    ----------
    text : str
    order : {"", "dmy", "mdy"}
        How to read a date such as 01/02/2024. With no order, it is not read.

    Returns
    -------
    datetime or None
        None if the text is no date. A year of two digits is given no century: 24 is the year 24.
    """
    forms = (*_CERTAIN_FORMS, _ORDERED_FORMS[order]) if order else _CERTAIN_FORMS
    match = next(filter(None, (form.fullmatch(text.strip().lower()) for form in forms)), None)
    if not match:
        return None
    parts = match.groupdict("0")
    hour = int(parts["hour"])
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] == "pm" else 0)
    zone = timedelta(hours=abs(int(parts["zone"])), minutes=int(parts["zone_minutes"]))
    try:
        month = _MONTH_NUMBERS.get(parts["month"]) or int(parts["month"])
        # There is no year 0, and like 2000 the year 4 has a leap day.
        start = datetime(int(parts["year"]) or 4, month, int(parts.get("day", 1)), hour, int(parts["minute"]))
        return start + timedelta(seconds=float(parts["second"])) + (zone if parts["zone"][0] == "-" else -zone)
    except (ValueError, OverflowError):
        return None


def in_years(date: datetime) -> float:
    """A date as a calendar year with a fraction, such as 2020.04. Every day is equally long on this scale."""
    return _EPOCH.year + (date - _EPOCH) / _GREGORIAN_YEAR


def iso_text(date: datetime) -> str:
    """A date as 2024-02-01, with its time unless that is midnight."""
    return date.isoformat(" ").removesuffix(" 00:00:00")
