"""The files that the page saves. Each records its parameters, in its name and inside."""

import io
import json
import re
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from barchan.app import particles
from barchan.app.frames import Frame, FrameQuery, Frames
from barchan.app.messages import Query
from barchan.app.sampling import BAND_LEVEL
from barchan.app.subjects import Subject
from barchan.plot.fields import add_colour_bar, draw_curve, draw_raster
from barchan.plot.raster import Curve, Raster
from barchan.runtime.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# File systems allow 255 bytes, and a browser may add to the name.
_LONGEST_STEM = 200
_FIGURE_WIDTH, _ACCENT = 8, "#b8452f"


class DownloadQuery(Query):
    """A request for the current prediction as a file."""

    std: bool = False
    csv: bool = False


class FigureQuery(FrameQuery):
    """A request for the current view as a PNG, with the page's own `limits`, `label` and `caption`."""

    limits: tuple[float, float]
    label: str
    caption: str = ""


def data_file(subject: Subject, title: str, query: DownloadQuery) -> tuple[str, bytes]:
    """The name and content of a file with all fields: one like those of the study, or a table."""
    import pandas as pd

    from barchan.io import default_suffix, write_field, write_table
    from barchan.io.names import with_error_bars
    from barchan.io.writers.formats import value_table

    row = subject.one_row(query.params)
    params = dict(zip(subject.space.names, row.tolist(), strict=True))
    parts = (
        {name: part[name] for name in subject.fields if part} for part in subject.predict(row, query.std)
    )
    fields = with_error_bars(*parts)
    first = fields[subject.field_name(None)]
    suffix = ".csv" if query.csv or not subject.domain else default_suffix(subject.domain)
    if subject.image and not query.csv:
        return _file_name(title, params, ".png"), _grey_image(first, subject, params)
    with TemporaryDirectory() as folder:
        path = Path(folder, f"prediction{suffix}")
        if subject.image:
            rows, columns = np.indices(first.shape).reshape(2, -1)
            places = pd.DataFrame({"row": rows, "column": columns})
            write_table(path, value_table(places, fields, pd.DataFrame([params])))
        elif subject.domain is None:
            places = pd.DataFrame(first, columns=particles.column_names(first.shape[1] - 1))
            write_table(path, value_table(places, {}, pd.DataFrame([params])))
        else:
            write_field(path, subject.domain_at(row), fields, params)
        return _file_name(title, params, suffix), path.read_bytes()


def _grey_image(pixels: Floats, subject: Subject, params: dict[str, float]) -> bytes:
    """A PNG of the model's own pixels, whose text gives the values of black and white."""
    from PIL import Image, PngImagePlugin

    usual = subject.usual_range(subject.field_name(None), None)
    limits = [min(usual[0], float(np.nanmin(pixels))), max(usual[1], float(np.nanmax(pixels)))]
    text, file = PngImagePlugin.PngInfo(), io.BytesIO()
    text.add_text("Parameters", json.dumps(params))
    text.add_text("Limits", json.dumps(limits))
    levels = np.nan_to_num(np.interp(pixels, limits, (0, 255))).round().astype(np.uint8)
    Image.fromarray(levels).save(file, "png", pnginfo=text)
    return file.getvalue()


def figure_file(frames: Frames, title: str, query: FigureQuery) -> tuple[str, bytes]:
    """The name and content of a PNG of the view, with its axes, its colour bar and its parameters."""
    from matplotlib.figure import Figure

    subject, frame = frames.subject, frames.frame(query)
    row = subject.one_row(query.params)
    params = dict(zip(subject.space.names, row.tolist(), strict=True))
    figure = Figure((_FIGURE_WIDTH, 0.7 * _FIGURE_WIDTH))
    ax = figure.subplots()
    _draw(ax, frame, query, subject)
    settings = ", ".join(f"{name}={value:.6g}" for name, value in params.items())
    lines = [", ".join(filter(None, (title, query.caption))), settings, subject.caution(row) or ""]
    wrapped = [part for line in lines for part in textwrap.wrap(line, 80)]
    ax.set_title("\n".join(wrapped), loc="left", fontsize=10, parse_math=False)
    file, text = io.BytesIO(), {"Software": None, "Parameters": json.dumps(params)}
    figure.savefig(file, format="png", dpi=200, bbox_inches="tight", metadata=text)
    stem = f"{title}_{subject.field_name(query.field)}_{query.showing}"
    return _file_name(stem, params, ".png"), file.getvalue()


def _draw(ax: "Axes", frame: Frame, query: FigureQuery, subject: Subject) -> None:
    picture = frame.picture
    if isinstance(picture, Curve):
        draw_curve(ax, picture, frame.values).set_color(_ACCENT)
        if frame.band is not None:
            x, low, high = map(picture.broken, (picture.positions, *frame.band))
            ax.fill_between(
                x, low, high, color=_ACCENT, alpha=0.25, linewidth=0, label=f"{BAND_LEVEL:.0%} band"
            )
            ax.legend(frameon=False)
        ax.set_ylim(query.limits + 0.04 * np.ptp(query.limits) * np.array([-1, 1]))
        ax.set_ylabel(query.label, parse_math=False)
        return
    drawn = (
        draw_raster(ax, picture, frame.values)
        if isinstance(picture, Raster)
        else particles.draw(ax, picture, subject.cloud_window)
    )
    drawn.set(cmap=frame.colours()["palette"], clim=query.limits)
    add_colour_bar(ax, drawn, query.label)


def _file_name(stem: str, params: dict[str, float], suffix: str) -> str:
    """The stem, and as many of the parameters as fit."""
    parts = stem, *(f"{key}={value:.15g}" for key, value in params.items())
    name, *settings = (re.sub(r"[^\w.=+-]+", "-", part) for part in parts)
    name = name[: _LONGEST_STEM // 4]
    for setting in settings:
        if len(f"{name}_{setting}".encode()) > _LONGEST_STEM:
            break
        name += f"_{setting}"
    return name + suffix
