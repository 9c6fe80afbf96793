"""Identities that expire: a name, a bar, and a year, a month or a day in UTC.

Each period has one spelling, since any other would be another identity with another key.
"""

import datetime
import re
from typing import NamedTuple, overload

from sm9.arguments import Bytes, Identity, as_identity, show_identity
from sm9.errors import FormatError

UNITS = ("year", "month", "day")

_DATE = re.compile(r"([0-9]{4})(?:-([0-9]{2})(?:-([0-9]{2}))?)?")


def today() -> datetime.date:
    return datetime.datetime.now(datetime.timezone.utc).date()


class Period(NamedTuple):
    """One of the `UNITS`, and a day that lies in the period."""

    unit: str
    day: datetime.date

    def from_now(self) -> int:
        """Return 0 for the current period, 1 for the next, and less than 0 for an earlier one."""
        now = today()
        years = self.day.year - now.year
        months = 12 * years + self.day.month - now.month
        return {"year": years, "month": months, "day": (self.day - now).days}[self.unit]

    def __str__(self) -> str:
        return "-".join(self.day.isoformat().split("-")[: UNITS.index(self.unit) + 1])


def from_date(written: str) -> Period | None:
    if not (match := _DATE.fullmatch(written)):
        return None
    year, month, day = map(int, match.groups("1"))
    try:
        return Period(UNITS[written.count("-")], datetime.date(year, month, day))
    except ValueError:
        return None


def read(period: str) -> Period:
    """Read a date, or the name of a unit, which stands for the current period."""
    if not isinstance(period, str):
        raise TypeError(f"a period must be a str, not {type(period).__name__}")
    found = Period(period, today()) if period in UNITS else from_date(period)
    if found is None:
        raise FormatError(
            f"{period[:40]!r} is not a period; write a date as 2027, 2027-03 or 2027-03-15, "
            "or year, month or day for the current one"
        )
    return found


def split(identity: bytes) -> tuple[bytes, Period | None]:
    """Return an identity's name and period, or the whole of it and None if it is not dated."""
    name, _, date = identity.rpartition(b"|")
    period = from_date(date.decode("latin-1")) if name else None
    return (identity, None) if period is None else (name, period)


@overload
def dated(name: str, period: str) -> str: ...
@overload
def dated(name: Bytes, period: str) -> bytes: ...
def dated(name: Identity, period: str) -> str | bytes:
    """Return the identity `name|2027`, `name|2027-03` or `name|2027-03-15`, as text if `name` is.

    `period` is such a date, or "year", "month" or "day" for the current one in UTC.
    """
    plain = as_identity(name)
    if split(plain)[1] is not None:
        raise FormatError(f"{show_identity(plain)} has a period already; give the name alone")
    identity = as_identity(plain + f"|{read(period)}".encode())
    return identity.decode() if isinstance(name, str) else identity
