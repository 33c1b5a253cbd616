"""Reading users' files as they are written, from a path or an upload."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from urysohn_nb.tables import arrays
from urysohn_nb.tables.cells import stated_step
from urysohn_nb.tables.reading import ReadError, Reading
from urysohn_nb.tables.text import read_text
from urysohn_nb.tables.workbooks import read_workbook

__all__ = ["MAX_UPLOAD_BYTES", "ReadError", "read_table"]

MAX_UPLOAD_BYTES = 100_000_000

Reader = Callable[[bytes, Reading], pd.DataFrame]
# How a file of each format starts.
_READERS: dict[bytes, Reader] = {
    rb"\x93NUMPY|PK\x03\x04.{26}[^\x00]{1,200}\.npy": arrays.read_numpy,
    rb"PK\x03\x04.{26}(\[Content_Types|_rels|docProps|xl/|mimetype)": read_workbook,
    rb"\xd0\xcf\x11\xe0": read_workbook,
    rb"MATLAB \d\.\d MAT-file": arrays.read_mat,
    rb"TDSm": arrays.read_tdms,
    rb"PAR1[\x00-\x1f]|ARROW1": arrays.read_parquet,
    rb"(RIFF|RIFX|RF64)....WAVE": arrays.read_wav,
    arrays.HDF5: arrays.read_hdf5,
}
_REFUSALS = {
    rb"PK\x03\x04|\x1f\x8b|7z\xbc\xaf": "it is a packed archive: unpack it",
    rb"\s*<(\?xml|!DOCTYPE|html)": "it is XML or a web page: export the table as CSV",
    rb"\s*(\[\s*[\[{]|\{\s*\"[^\"]*\"\s*:\s*[\[{])": "it is nested JSON: save it as CSV",
}
_SUFFIXES = {
    ".xlsx": read_workbook,
    ".ods": read_workbook,
    ".wav": arrays.read_wav,
    ".npz": arrays.read_numpy,
}


def read_table(
    path: Any,
    *,
    name: str | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | int | None = None,
) -> pd.DataFrame:
    r"""Read a text, spreadsheet, Parquet, MAT, NumPy, HDF5, TDMS or WAV file as it is written.

    To get evenly spaced signals that are ready to fit, use `read_log`.

    Parameters
    ----------
    path
        A path, the file's bytes, an open file, or an entry of a ``FileUpload`` widget's value.
    name
        The file's name, for messages, where `path` carries none.
    encoding, sep, decimal
        The text's encoding, the character between cells (``" "`` for any run of blanks) and the
        decimal mark. Each is found from the file unless it is given.
    dayfirst
        Whether 01/02/2024 is the first of February.
    sheet
        The name or number, from 0, of a workbook's sheet or a TDMS file's group. By default the
        sheet with most numbers, and every group.

    Returns
    -------
    pandas.DataFrame
        Numbers as float64 with NaN for gaps, time stamps as datetimes, and other columns as text.
        ``attrs["units"]`` maps columns to units, and ``attrs["skipped"]`` lists the title,
        comment and footer lines. ``attrs["sample_time"]`` is the step, if the file states one.

    Raises
    ------
    ReadError
        If the file is damaged, or ambiguous: the message names the argument that settles it.

    Examples
    --------
    >>> table = read_table(b"Heater test\nx;y\nV;K\n0,5;293,1\n1,5;\n")
    >>> table.to_dict("list")
    {'x': [0.5, 1.5], 'y': [293.1, nan]}
    >>> table.attrs["units"], table.attrs["skipped"]
    ({'x': 'V', 'y': 'K'}, ['Heater test'])
    """
    reading = Reading(encoding, sep, decimal, dayfirst, sheet)
    table = read_file(path, name, reading)
    reading.warn()
    return table


def read_file(source: Any, name: str | None, reading: Reading) -> pd.DataFrame:
    """`read_table`, with its warnings left in ``reading.remarks``."""
    if reading.decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {reading.decimal!r}')
    content, own_name = _content_and_name(source)
    name = name or own_name
    try:
        table = _reader(content, name)(content, reading)
    except ValueError as error:
        known = error if isinstance(error, ReadError) else ReadError(str(error))
        cause = f"Cannot read {name or 'the file'}: {known.cause}"
        raise ReadError(cause, known.option, known.advice) from error
    table.attrs = {"units": {}, "skipped": [], **table.attrs}
    constants = [f"{key}: {value}" for key, value in table.attrs.get("constants", {}).items()]
    if step := stated_step(constants + table.attrs["skipped"]):
        table.attrs.setdefault("sample_time", step)
    return table


def _content_and_name(source: Any) -> tuple[bytes, str]:
    if isinstance(source, str | os.PathLike):
        return Path(source).expanduser().read_bytes(), Path(source).name
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), ""
    if isinstance(source, Mapping) and "content" in source:
        if (size := len(source["content"])) > MAX_UPLOAD_BYTES:
            raise ValueError(
                f"The upload has {size:,} bytes and the limit is {MAX_UPLOAD_BYTES:,}: "
                "give the file's path instead"
            )
        return bytes(source["content"]), source.get("name", "")
    if hasattr(source, "read"):
        content = source.read()
        name = Path(str(getattr(source, "name", ""))).name
        return content.encode() if isinstance(content, str) else content, name
    raise ValueError(
        "path must be a path, bytes, an open file or one upload (upload.value[0]), "
        f"not {type(source).__name__}"
    )


def _reader(content: bytes, name: str) -> Reader:
    """The content decides; the name only tells a damaged binary file from text."""
    for start, reader in _READERS.items():
        if re.match(start, content, re.S):
            return reader
    suffix = Path(name).suffix.lower()
    if suffix == ".mat" and re.match(rb"..\0\0|\0\0|MATLAB", content, re.S):
        return arrays.read_mat  # version 4 has no signature; MATLAB and Octave also write text
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    for start, refusal in _REFUSALS.items():
        if re.match(start, content, re.S):
            raise ValueError(refusal)
    return read_text
