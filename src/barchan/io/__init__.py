"""Reading users' files, and writing results in the same form."""

from barchan.io.labelled import to_xarray
from barchan.io.studies import Study, read_domain, read_study
from barchan.io.tables import read_table, write_table
from barchan.io.vtk_output import to_pyvista
from barchan.io.writers import default_suffix, write_field, write_series

__all__ = [
    "Study",
    "default_suffix",
    "read_domain",
    "read_study",
    "read_table",
    "to_pyvista",
    "to_xarray",
    "write_field",
    "write_series",
    "write_table",
]
