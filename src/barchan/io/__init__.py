"""Reading users' files, and writing results in the same form."""

from barchan.io.collections.collection import Collection
from barchan.io.collections.reading import read_collection
from barchan.io.collections.streaming import open_collection
from barchan.io.collections.vectors import embed_to_file
from barchan.io.collections.writing import write_samples
from barchan.io.studies.reading import Study, read_domain, read_study
from barchan.io.tables import read_table, write_table
from barchan.io.writers.formats import default_suffix, write_field, write_series
from barchan.io.writers.labelled import to_xarray
from barchan.io.writers.meshes import to_pyvista

__all__ = [
    "Collection",
    "Study",
    "default_suffix",
    "embed_to_file",
    "open_collection",
    "read_collection",
    "read_domain",
    "read_study",
    "read_table",
    "to_pyvista",
    "to_xarray",
    "write_field",
    "write_samples",
    "write_series",
    "write_table",
]
