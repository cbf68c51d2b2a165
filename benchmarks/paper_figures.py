"""The figures of paper.py. Fields come as stacks, by the name of the method that made them."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

DPI = 80


def panels(rows, columns, width, height, **options):
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def save(figure, path):
    """A palette of 256 colours makes the file a third of the size."""
    figure.savefig(path, dpi=DPI)
    Image.open(path).convert("RGB").quantize().save(path, optimize=True)


def show(axes, field, top):
    axes.imshow(field.T, origin="lower", extent=(0, 1, 0, 1), cmap="Blues", vmin=0, vmax=top)
    axes.set(xticks=[], yticks=[])


def line(x, steps, exact, methods, path):
    figure, grid = panels(len(methods), 1, 8, 6, sharex=True, sharey=True)
    for axes, (name, fields) in zip(grid.flat, methods.items(), strict=True):
        for t, field, truth in zip(steps, fields, exact, strict=True):
            axes.plot(x, field, color=colormaps["viridis"](0.9 * t), label=f"t = {t:g}")
            axes.plot(x, truth, "k:", linewidth=1, label="exact" if t == 1 else None)
        axes.set(ylabel=name, xlim=(0, 1))
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    grid[-1, 0].set_xlabel("x")
    save(figure, path)


def decomposition(fields, sums, clouds, path):
    figure, grid = panels(2, len(fields), 8, 4.2)
    for index, (field, summed, cloud) in enumerate(zip(fields, sums, clouds, strict=True)):
        show(grid[0, index], field, field.max())
        show(grid[1, index], summed, field.max())
        grid[1, index].scatter(*cloud.T, s=3, color="darkorange")
        grid[0, index].set_title(rf"$\rho_{index + 1}$")
    grid[0, 0].set_ylabel("Given")
    grid[1, 0].set_ylabel("Sum of particles")
    save(figure, path)


def pair(steps, methods, path):
    figure, grid = panels(len(methods), len(steps), 8, 6.6)
    top = max(fields.max() for fields in methods.values())
    for row, (name, fields) in zip(grid, methods.items(), strict=True):
        row[0].set_ylabel(name)
        for axes, field in zip(row, fields, strict=True):
            show(axes, field, top)
    for axes, t in zip(grid[0], steps, strict=True):
        axes.set_title(f"t = {t:g}")
    save(figure, path)


def corners(side, methods, path):
    figure, grid = panels(2, 2, 8, 8.4)
    top = max(fields.max() for fields in methods.values())
    for axes, (name, fields) in zip(grid.flat, methods.items(), strict=True):
        show(axes, np.block([list(column) for column in np.split(fields, side)]), top)
        for edge in np.arange(1, side) / side:
            axes.axhline(edge, color="0.8", linewidth=0.6)
            axes.axvline(edge, color="0.8", linewidth=0.6)
        axes.set(title=name, xlabel=r"$\eta_1$", ylabel=r"$\eta_2$")
    save(figure, path)


def tests(methods, path):
    """A column for each method, on the colour scale of the first."""
    truth = next(iter(methods.values()))
    figure, grid = panels(len(truth), len(methods), 8, 6.6)
    for column, (name, fields) in zip(grid.T, methods.items(), strict=True):
        column[0].set_title(name)
        for axes, field, true in zip(column, fields, truth, strict=True):
            show(axes, field, true.max())
    save(figure, path)
