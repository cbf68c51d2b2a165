"""What the name of a column, array or dimension says about it."""

import re

_TIME_UNITS = r"[mµμunpf]?s|sec(ond)?s?|min(ute)?s?|h|hrs?|hours?|d|days?|a|yr?|years?"
_BRACKETED = re.compile(r"(.+?)\s*(?:\((.*)\)|\[(.*)\])")
# Without brackets, only a coordinate's name and a unit of length or time: x_mm, t/s.
_SUFFIXED = re.compile(r"([xyzr])[_/ ]+([kcmµμun]?m|ft)|(t|time)[_/ ]+([mµμun]?s|min|h|days?)", re.IGNORECASE)


def split_unit(name: str) -> tuple[str, str]:
    """A name without its unit, and the unit or "": "x (mm)" gives "x" and "mm"."""
    match = _BRACKETED.fullmatch(name) or _SUFFIXED.fullmatch(name)
    bare, unit, *_ = [*filter(None, match.groups()), ""] if match else (name, "")
    return bare, unit


def is_time(name: str) -> bool:
    """Whether a column or array of this name holds times. "T" and "t (mm)" do not."""
    bare, unit = split_unit(name)
    if bare == "t":
        return unit in ("", "-", "1") or bool(re.fullmatch(_TIME_UNITS, unit))
    return bool(re.fullmatch(r"(?i)((flow|solution|physical)[-_ ]?)?times?", bare))
