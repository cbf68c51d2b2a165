"""What the name of a column, array or dimension says about it, and keeping names apart in a file."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from itertools import chain, count

from barchan.runtime.arrays import Floats

_TIME_UNITS = r"[mμunpf]?s|sec(ond)?s?|min(ute)?s?|h|hrs?|hours?|d|days?|a|yr?|years?"
_BRACKETED = re.compile(r"(.+?)\s*(?:\((.*)\)|\[(.*)\])")
# Without brackets, only a coordinate's name and a unit of length or time: x_mm, t/s.
_SUFFIXED = re.compile(r"([xyzr])[_/ ]+([kcmμun]?m|ft)|(t|time)[_/ ]+([mμun]?s|min|h|days?)", re.IGNORECASE)


def split_unit(name: str) -> tuple[str, str]:
    """A name without its unit, and the unit or "": "x (mm)" gives "x" and "mm"."""
    name = unicodedata.normalize("NFKC", name)  # Full-width brackets, and the micro sign.
    match = _BRACKETED.fullmatch(name) or _SUFFIXED.fullmatch(name)
    bare, unit, *_ = [*filter(None, match.groups()), ""] if match else (name, "")
    return bare, unit


def is_time(name: str) -> bool:
    """Whether a column or array of this name holds times. "T" and "t (mm)" do not."""
    bare, unit = split_unit(name)
    if bare == "t":
        return unit in ("", "-", "1") or bool(re.fullmatch(_TIME_UNITS, unit))
    return bool(re.fullmatch(r"(?i)((flow|solution|physical)[-_ ]?)?times?", bare))


def distinct_names(
    names: Iterable[str], taken: Iterable[str] = (), spell: Callable[[str], str] = str
) -> dict[str, str]:
    """What to call each of `names` in a file: as `spell` has it, with _2 and so on to keep it apart."""
    used, spelt = set(taken), {name: spell(name) for name in names}
    # Names that can stay as they are do so.
    for name in sorted(spelt, key=lambda name: spelt[name] != name or name in used):
        options = chain([spelt[name]], (f"{spelt[name]}_{number}" for number in count(2)))
        spelt[name] = next(option for option in options if option not in used)
        used.add(spelt[name])
    return spelt


def with_error_bars(fields: Mapping[str, Floats], deviations: Mapping[str, Floats]) -> dict[str, Floats]:
    """The fields, and each one's standard deviation as NAME_std, or NAME_std_2 if a field has that name."""
    names = distinct_names([f"{name}_std" for name in deviations], fields)
    return {**fields, **dict(zip(names.values(), deviations.values(), strict=True))}
