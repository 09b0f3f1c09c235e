"""Writing files without losing any, and the container of weights and samples."""

from pointscene_core.files.container import pack_arrays, read_arrays, read_header, write_arrays
from pointscene_core.files.file_sets import Moves, as_written, moved_aside, settled, write_files, write_named
from pointscene_core.files.locks import locked, sole_writer
from pointscene_core.files.whole import write_whole

__all__ = [
    "Moves",
    "as_written",
    "locked",
    "moved_aside",
    "pack_arrays",
    "read_arrays",
    "read_header",
    "settled",
    "sole_writer",
    "write_arrays",
    "write_files",
    "write_named",
    "write_whole",
]
