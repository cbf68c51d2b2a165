"""Showing results to people. Whatever text enters the HTML of notebooks and the report is escaped here."""

import base64
import io
import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from barchan.runtime.arrays import Floats

Table = Sequence[Sequence[Any]]

_MOST_ROWS = 13
_MOST_DISCS = 5_000


def percent(fraction: float) -> str:
    """A fraction to three digits."""
    return "n/a" if math.isnan(fraction) else f"{float(f'{100 * fraction:.3g}'):g}%"


def distinct(*values: float) -> list[str]:
    """The values to six digits, or to as many more as a large common offset takes."""
    size, spread = max(map(abs, values)), max(values) - min(values)
    digits = min(5 + math.ceil(math.log10(size / spread)), 17) if 0 < 10 * spread < size < math.inf else 6
    return [f"{value:.{digits}g}" for value in values]


def table(rows: Table) -> str:
    """Rows of cells, the first of which is the header."""
    body = "".join(_row("td", row) for row in rows[1:])
    return f"<table><thead>{_row('th', rows[0])}</thead><tbody>{body}</tbody></table>"


def _row(tag: str, cells: Iterable[Any]) -> str:
    texts = (f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return f"<tr>{''.join(f'<{tag}>{escape(text)}</{tag}>' for text in texts)}</tr>"


def data_url(figure: "Figure", dpi: int = 144) -> str:
    """A figure as the address of an image that needs no other file, sharp enough for a fine screen."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=dpi, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def image(figure: "Figure", description: str) -> str:
    """A figure as an image of its own size."""
    source = data_url(figure)
    return f'<img src="{source}" alt="{escape(description)}" width="{96 * figure.get_figwidth():.0f}">'


def card(title: str, subtitle: str, tables: Iterable[Table] = (), picture: str = "") -> str:
    """What a notebook shows for an object. Long tables are cut short."""
    shortened = (rows if len(rows) <= _MOST_ROWS else [*rows[: _MOST_ROWS - 1], ["…"]] for rows in tables)
    parts = "".join(f"<div>{part}</div>" for part in (*map(table, shortened), picture) if part)
    # The classes keep Jupyter from reading names between dollar signs as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="border-left: 3px solid #e08a3c; padding: 0 1em">'
        f'<p><b>{escape(title)}</b> <span style="opacity: 0.7">{escape(subtitle)}</span></p>'
        f'<div style="display: flex; flex-wrap: wrap; align-items: start; gap: 8px 28px">{parts}</div></div>'
    )


def sketch(
    points: "Floats", masses: "Floats", axes: tuple["Floats", ...] = (), rows_down: bool = False
) -> str:
    """A small picture of masses at (n, d) points, seen along any axes beyond the second.

    `axes` are those of the grid, if the points are its nodes; `masses` are then densities.
    """
    from matplotlib.figure import Figure

    figure = Figure((3.2, 2.4), layout="constrained")
    ax = figure.subplots()
    ax.tick_params(labelsize=7)
    if len(axes) == 1:
        ax.plot(axes[0], masses, color="#b8452f")
    elif axes:
        seen = masses.reshape(len(axes[0]), len(axes[1]), -1).max(axis=2)
        if rows_down:
            ax.imshow(seen, cmap="magma")
        else:
            ax.pcolormesh(*axes[:2], seen.T, shading="nearest", cmap="magma")
            ax.set_aspect("equal")
    else:
        heaviest = masses.argsort()[-_MOST_DISCS:]
        points, masses = points[heaviest], masses[heaviest]
        if points.shape[1] == 1:
            ax.vlines(points[:, 0], 0, masses, color="#b8452f")
        else:
            areas = min(4_000 / len(masses), 90) * masses / (masses.max() or 1)
            ax.scatter(points[:, 0], points[:, 1], areas, "#b8452f", alpha=0.75, linewidths=0)
            ax.set_aspect("equal", "datalim")
    return image(figure, "The masses")


class Displayed:
    """Lets a notebook show `_card()`. Where that is None, an estimator keeps scikit-learn's diagram."""

    def _card(self) -> str | None:
        return None

    def _repr_html_(self) -> str | None:
        return self._card() or getattr(super(), "_repr_html_", lambda: None)()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        html = self._repr_html_()
        return {"text/plain": repr(self)} | ({"text/html": html} if html else {})
