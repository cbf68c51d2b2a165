"""Which column of a long table of points is the sample, which the mass, and which are coordinates."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from barchan.geometry.period import Period
from barchan.io.tables import find_column, require_column, table_error

LABEL_NAMES = ("label", "labels", "class", "category", "target")
AXIS_NAMES = ("x", "y", "z")

_ID = re.compile(r"(sample|jet|event|cloud)( ?(id|no|nr|number|index|name))?|id|name")
_MASS_WORDS = {"mass", "masses", "weight", "weights", "pt", "et", "energy", "intensity", "density", "count"}
_PIXEL_AXES = ("row", "col", "column", "i", "j")
_AZIMUTHS = {"phi", "dphi", "φ", "azimuth", "azimuthal", "azim"}
_LONGITUDES = {"longitude", "lon", "lng"}
_FUNCTIONS_OF_ANGLES = {"sin", "cos", "tan", "error", "err", "sigma"}
_DEGREES, _RADIANS = {"deg", "degree", "degrees", "°"}, {"rad", "radian", "radians"}
# An angle that was unwrapped about a sample's centre runs a little past a full turn.
_MOST_TURNS = 1.25
_UNNAMED = re.compile(r"column \d+|unnamed: \d+", re.IGNORECASE)


class Columns(NamedTuple):
    """The part that each column of a table of points plays, and the period of coordinates that are angles."""

    id: str | None
    coordinates: tuple[str, ...]
    mass: str | None
    label: str | None
    period: Period = None

    def __str__(self) -> str:
        parts = [f"id {self.id}"] if self.id else []
        parts += [f"coordinates {', '.join(self.coordinates)}"]
        return "; ".join([*parts, f"mass {self.mass}" if self.mass else "equal masses"])


def choose_columns(
    table: pd.DataFrame,
    id_column: str | None = None,
    coordinates: Sequence[str] | None = None,
    mass: str | None = None,
) -> Columns:
    """The columns that were asked for, and the rest by their names. A doubt is an error."""
    axes = [require_column(table, name) for name in coordinates or ()]
    id_column = id_column and require_column(table, id_column)
    mass = mass and require_column(table, mass)
    label = find_column(table, *LABEL_NAMES)
    label = None if label in (*axes, id_column, mass) else label
    free = [name for name in table if name not in (*axes, id_column, mass, label)]
    masses = [name for name in free if _is_mass(name)]
    if not mass and len(masses) > 1:
        raise table_error(table, f"The mass could be {' or '.join(masses)}. Choose with --mass.")
    rest = table[[name for name in free if name not in masses and not is_counter(table, name)]]
    id_column = id_column or _named_id(rest) or _leading_id(rest, bool(axes))
    mass = mass or next(iter(masses), None)
    axes = axes or _coordinates(rest.drop(columns=[id_column], errors="ignore"), mass)
    period = tuple(_period_of_angle(name, table[name]) for name in axes)
    return Columns(id_column, tuple(axes), mass, label, period if any(period) else None)


def with_longer_periods(first: Columns, other: Columns) -> Columns:
    """`first`, with its angles in degrees if those of another table of the collection are."""
    if not (first.period and other.period):
        return first._replace(period=None)
    theirs = dict(zip(map(str.casefold, other.coordinates), other.period, strict=True))
    pairs = zip(first.period, (theirs[name.casefold()] for name in first.coordinates), strict=True)
    return first._replace(period=tuple(own and their and max(own, their) for own, their in pairs))


def is_id(name: str) -> bool:
    """Whether a column's name says that it tells samples apart."""
    return bool(_ID.fullmatch(_words(name)))


def is_unnamed(name: str) -> bool:
    """Whether a column had no name in its file."""
    return bool(_UNNAMED.fullmatch(name))


def is_counter(table: pd.DataFrame, name: str) -> bool:
    """Whether a column only numbers the rows, as the one that pandas and R put first."""
    if not is_unnamed(name) or all(map(is_unnamed, table)):
        return False
    is_first = name == table.columns[0] and table[name].dtype.kind == "i"
    return is_first and (table[name].is_unique or any(map(is_id, table)))


def _words(name: str) -> str:
    """A column's name in lower case, with neither its unit nor punctuation: "pT [GeV]" is "pt"."""
    return " ".join(re.findall(r"[^\W_]+", re.split(r"[(\[/]", name)[0].casefold()))


def _period_of_angle(name: str, cells: pd.Series) -> float | None:
    """A full turn in the column's unit, if its name and its values are those of an azimuth or a longitude."""
    words = set(re.findall(r"[^\W\d_]+|°", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
    if words.isdisjoint(_AZIMUTHS | _LONGITUDES) or not words.isdisjoint(_FUNCTIONS_OF_ANGLES):
        return None
    largest = pd.to_numeric(cells, errors="coerce").abs().max()
    could_be_radians = words.isdisjoint(_DEGREES | _LONGITUDES) and largest <= _MOST_TURNS * math.tau
    period = math.tau if could_be_radians or not words.isdisjoint(_RADIANS) else 360.0
    return period if largest <= _MOST_TURNS * period else None


def _is_mass(name: str) -> bool:
    words = set(_words(name).split())
    return bool(words & _MASS_WORDS) and words.isdisjoint(AXIS_NAMES)


def is_whole(cells: pd.Series) -> bool:
    """Whether a column holds whole numbers only."""
    return cells.dtype.kind in "iuf" and not (cells % 1).any()


def holds_numbers(cells: pd.Series) -> bool:
    """Whether a column is mostly numbers. A stray word makes it text, and `numbers` will name the word."""
    return cells.dtype.kind in "iuf" or cells[:100].astype(str).str.match(r"[-+]?[.,]?\d").mean() > 0.5


def _named_id(table: pd.DataFrame) -> str | None:
    # Values that never repeat number the points, not the samples.
    names = [name for name in table if is_id(name) and not table[name].is_unique]
    if len(names) > 1 and len(table.drop_duplicates(names)) > table[names].nunique().min():
        raise table_error(
            table,
            f"The sample's id could be {' or '.join(names)}. Choose with "
            "--id-column. If it takes both to name a sample, join them in a new column.",
        )
    return next(iter(names), None)


def _leading_id(table: pd.DataFrame, has_axes: bool) -> str | None:
    """The first column, whatever it is called, if it repeats text or whole numbers beside coordinates."""
    if table.empty:
        return None
    name, *others = table.columns
    cells, others = table[name], [other for other in others if holds_numbers(table[other])]
    if cells.is_unique or _words(name) in (*AXIS_NAMES, *_PIXEL_AXES):
        return None
    if cells.dtype.kind not in "iuf":
        return None if holds_numbers(cells) and cells.nunique() > len(cells) / 2 else name
    if not is_whole(cells) or not (others or has_axes):
        return None
    sure = [
        each for each in others if _words(each) in (*AXIS_NAMES, *_PIXEL_AXES) or not is_whole(table[each])
    ]
    if not has_axes and len(sure) < 2:
        raise table_error(
            table,
            f"{name!r} could be the sample's id or a coordinate. "
            "Say which with --id-column or --coordinates.",
        )
    return name


def _coordinates(table: pd.DataFrame, mass: str | None) -> list[str]:
    names = [name for name in table if not is_id(name) and holds_numbers(table[name])]
    axes = sorted((name for name in names if _words(name) in AXIS_NAMES), key=_words)
    if names and len(axes) == len(names):
        return axes
    # Whole numbers beside fractions are more often a charge, a type or a counter than a coordinate.
    mixed = len({is_whole(table[name]) for name in names if table[name].dtype.kind in "iuf"}) > 1
    may_hold_mass = not mass and all(map(is_unnamed, names))
    if not names or len(axes) > 1 or (len(names) > 2 and (mixed or may_hold_mass)):
        raise table_error(
            table,
            f"Cannot tell which columns are coordinates "
            f"({', '.join(map(repr, names)) or 'none holds numbers'}). Name them with --coordinates, "
            "and a column of masses with --mass.",
        )
    return names
