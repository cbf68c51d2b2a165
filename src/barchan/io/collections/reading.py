"""Reading a collection of images, signals or point clouds from files and folders."""

from collections.abc import Sequence
from itertools import chain, compress, pairwise
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from barchan.io.collections.clouds import read_clouds
from barchan.io.collections.collection import Collection, refuse_empty, size_in_words
from barchan.io.collections.folders import AnyPath, find_files
from barchan.io.collections.images import IMAGE_SUFFIXES, has_light_background, ink, read_pages
from barchan.io.collections.labels import checked_labels, one_spelling, read_labels
from barchan.io.collections.roles import Columns, choose_columns, with_longer_periods
from barchan.io.collections.signals import Signals, array_holds_signals, read_signals, table_holds_signals
from barchan.io.tables import read_table
from barchan.runtime.arrays import Floats, unmasked
from barchan.runtime.errors import InputError
from barchan.runtime.progress import task


def read_collection(
    paths: AnyPath | Sequence[AnyPath],
    labels: AnyPath | None = None,
    *,
    select: Sequence[object] | None = None,
    id_column: str | None = None,
    coordinates: Sequence[str] | None = None,
    mass: str | None = None,
    background: Literal["auto", "dark", "light"] = "auto",
    volumes: bool = False,
    pad: bool = False,
    signals: bool | None = None,
) -> Collection:
    """Read images, signals or point clouds, with their labels.

    Parameters
    ----------
    paths : path or list of paths
        Files or folders of PNG, JPEG, TIFF or .npy images and stacks, or of tables with one row a point.
    labels : path, optional
        A table of names and labels. By default labels are the names of subfolders, or a `label` column.
    select : list of names, optional
        The only samples to keep, in this order.
    id_column, coordinates, mass : str, list of str and str, optional
        A table's columns. By default they are found by their names, such as `id`, `x`, `y` and `mass`.
    background : "auto", "dark" or "light"
        Mass is what stands out from it. "auto" looks at a picture's border, and takes .npy as it is.
    volumes : bool
        Whether a stack is one 3-D sample, rather than one sample a page.
    pad : bool
        Whether to centre images of different sizes on the largest, rather than refuse them.
    signals : bool, optional
        Whether each row of a table or 2-D .npy array is a signal, rather than a point or a row of pixels.
        By default it is if the rows plainly look so.

    Returns
    -------
    Collection
        With `samples`, `names` and `labels`. An empty sample or a missing label is an `InputError`.

    Examples
    --------
    >>> jets = bc.io.read_collection("jets.parquet", labels="labels.csv")  # doctest: +SKIP
    >>> vectors = bc.LinearEmbedding().fit_transform(jets.samples)  # doctest: +SKIP
    """
    files = find_files(paths, labels)
    if next(iter(files.values())).suffix.lower() in IMAGE_SUFFIXES:
        collection = _read_images(files, background, volumes, pad, signals)
    else:
        collection = _read_tables(files, id_column, coordinates, mass, signals)
    if labels is not None:
        key = collection.columns.id if collection.columns else None
        collection.labels = read_labels(Path(labels), collection.names, key)
    collection = refuse_empty(collection.select(select) if select else collection)
    if labels is not None:
        checked_labels(collection.labels, collection.names, f"Add to {labels}")
    return collection


def _read_images(
    files: dict[str, Path], background: str, volumes: bool, pad: bool, signals: bool | None
) -> Collection:
    if background not in ("auto", "dark", "light"):
        raise InputError(f"background must be auto, dark or light, not {background!r}.")
    stacks = []
    with task("Reading", len(files)) as advance:
        for file in files.values():
            pages = read_pages(file)
            stacks.append(pages[None] if volumes and pages.ndim == 3 and len(pages) > 1 else pages)
            advance(1)
    are_matrices = all(file.suffix.lower() == ".npy" for file in files.values()) and all(
        stack.shape[:-2] == (1,) for stack in stacks
    )
    if signals is None and are_matrices:
        signals = _agreed(files, all(array_holds_signals(stack[0]) for stack in stacks), "images")
    if signals:
        if any(stack.shape[:-2] not in ((), (1,)) for stack in stacks):
            raise InputError("Signals are the rows of a 2-D array, but this is a stack. Leave out --signals.")
        stacks = [stack.reshape(-1, stack.shape[-1]) for stack in stacks]
    ids = [np.arange(len(stack)) if len(stack) > 1 else None for stack in stacks]
    names, folders = name_samples(files, ids)
    images = [image for stack in stacks for image in stack]
    light = np.full(len(images), background == "light")
    pictures = np.repeat([file.suffix.lower() != ".npy" for file in files.values()], list(map(len, stacks)))
    if background == "auto" and pictures.any():
        light[pictures] = has_light_background(list(compress(images, pictures)))
    images = [unmasked(ink(image) if flip else image, 0) for image, flip in zip(images, light, strict=True)]
    return Collection(_stacked(images, names, pad), names, folders, inverted=int(light.sum()))


def _agreed(files: dict[str, Path], look_like_signals: bool, otherwise: str) -> bool:
    """Whether to read signals. Several files make sense as either, so the user must say."""
    if look_like_signals and len(files) > 1:
        raise InputError(
            f"These files could be {len(files)} {otherwise}, or have a signal in each row. "
            "Say which with --no-signals or --signals."
        )
    return look_like_signals


def _stacked(images: list[Floats], names: np.ndarray, pad: bool) -> Floats:
    for name, image in zip(names, images, strict=True):
        if image.ndim != images[0].ndim or (image.shape != images[0].shape and not pad):
            raise InputError(
                f"Sample {name} is {size_in_words(image.shape)}, but {names[0]} is "
                f"{size_in_words(images[0].shape)}. Resize them, or use --pad to centre each on the largest."
            )
        if not np.isfinite(image).all():
            raise InputError(f"Sample {name} has infinite or NaN values. Set them to zero.")
    stack = np.zeros((len(images), *np.max([image.shape for image in images], axis=0)))
    for page, image in zip(stack, images, strict=True):
        corner = np.subtract(page.shape, image.shape) // 2
        page[tuple(map(slice, corner, corner + image.shape))] = image
    return stack


def _read_tables(
    files: dict[str, Path],
    id_column: str | None,
    coordinates: Sequence[str] | None,
    mass: str | None,
    signals: bool | None,
) -> Collection:
    tables = map(read_table, files.values())
    head = next(tables)
    if signals is None and not (coordinates or mass):
        signals = _agreed(files, table_holds_signals(head, id_column), "point clouds")
    if signals:
        return _read_signal_tables(files, [read_signals(table, id_column) for table in (head, *tables)])
    ids: list[np.ndarray | None] = []
    measures, labels, first = [], [], None
    for file, table in zip(files.values(), chain([head], tables), strict=True):
        columns = choose_columns(table, id_column, coordinates, mass)
        first = first or columns
        if _layout(columns) != _layout(first):
            raise InputError(f"It has {columns}, but the first table has {first}. Rename them.", file=file)
        first = with_longer_periods(first, columns)
        own_ids, clouds, own_labels = read_clouds(table, columns._replace(coordinates=first.coordinates))
        ids.append(own_ids if columns.id and (len(clouds) > 1 or len(files) == 1) else None)
        measures += clouds
        labels.append(own_labels)
    return Collection(measures, *name_samples(files, ids, np.concatenate(labels)), first)


def _read_signal_tables(files: dict[str, Path], found: list[Signals]) -> Collection:
    values, positions, ids, labels = zip(*found, strict=True)
    for file, own in zip(files.values(), positions, strict=True):
        if not np.array_equal(own, positions[0]):
            raise InputError("Its columns differ from the first table's. Give all the same ones.", file=file)
    names = name_samples(files, ids, np.concatenate(labels))
    return Collection(np.concatenate(values), *names, positions=positions[0])


def _layout(columns: Columns) -> tuple[list[str], bool]:
    return sorted(map(str.casefold, columns.coordinates)), columns.mass is None


def name_samples(
    files: dict[str, Path], ids: Sequence[np.ndarray | None], labels: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each sample's name, and its label or else its subfolder. `ids` is None for a file of one sample."""
    inner = [own for own in ids if own is not None]
    if len(inner) == len(files) and pd.Index(np.concatenate(inner)).is_unique:
        names = np.concatenate(inner)
    else:
        _refuse_cut_samples(files, ids)
        parts = ([""] if own is None else [f"[{key}]" for key in own] for own in ids)
        names = np.array(
            [file + part for file, own in zip(files, parts, strict=True) for part in own], object
        )
    if labels is not None and pd.notna(labels).any():
        return names, one_spelling(pd.Series(labels)).to_numpy()
    folders = np.array([name.rpartition("/")[0] or None for name in files], object)
    return names, folders.repeat([1 if own is None else len(own) for own in ids]) if folders.any() else None


def _refuse_cut_samples(files: dict[str, Path], ids: Sequence[np.ndarray | None]) -> None:
    """Files may each count their samples from the start, but a table cut into shards must not halve one."""
    for (before, ending), (after, beginning) in pairwise(zip(files, ids, strict=True)):
        if ending is not None and beginning is not None and ending[-1] == beginning[0]:
            raise InputError(
                f"Sample {ending[-1]} ends {before} and begins {after}. Keep each sample's rows in one file."
            )
