"""Reading users' files: delimited text, xlsx, MAT and WAV, from a path or an upload."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from urysohn_nb.tables.binary import read_mat, read_wav, read_xlsx
from urysohn_nb.tables.columns import Spelling
from urysohn_nb.tables.text import read_text

__all__ = ["MAX_UPLOAD_BYTES", "read_table"]

MAX_UPLOAD_BYTES = 100_000_000

_SIGNATURES = {
    ".xlsx": rb"PK\x03\x04",
    ".xls": rb"\xd0\xcf\x11\xe0",
    ".mat": rb"MATLAB \d\.\d MAT-file",
    ".wav": rb"(?s)(RIFF|RIFX|RF64)....WAVE",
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
    r"""Read a CSV, TSV, whitespace-separated, xlsx, MAT or WAV file as people really save them.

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
        The name or number, from 0, of a workbook's sheet. By default the first that has numbers.

    Returns
    -------
    pandas.DataFrame
        Numbers as float64 with NaN for gaps, time stamps as datetimes, and other columns as text.
        ``attrs["units"]`` maps columns to units, and ``attrs["skipped"]`` lists the title,
        comment and footer lines.

    Raises
    ------
    ValueError
        If the file is damaged, or ambiguous: the message names the argument that settles it.

    Examples
    --------
    >>> table = read_table(b"Heater test\nx;y\nV;K\n0,5;293,1\n1,5;\n")
    >>> table.to_dict("list")
    {'x': [0.5, 1.5], 'y': [293.1, nan]}
    >>> table.attrs["units"], table.attrs["skipped"]
    ({'x': 'V', 'y': 'K'}, ['Heater test'])
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}')
    content, own_name = _content_and_name(path)
    name = name or own_name
    spelling = Spelling(decimal, dayfirst)
    try:
        match _kind(content, name):
            case ".xlsx":
                table = read_xlsx(content, sheet, spelling)
            case ".mat":
                table = read_mat(content)
            case ".wav":
                table = read_wav(content)
            case ".xls":
                raise ValueError("it is an old or encrypted Excel file: save it as xlsx or CSV")
            case _:
                table = read_text(content, encoding, sep, spelling)
    except ValueError as error:
        raise ValueError(f"Cannot read {name or 'the file'}: {error}") from error
    table.attrs = {"units": {}, "skipped": [], **table.attrs}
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


def _kind(content: bytes, name: str) -> str:
    """The content decides; the name only tells a damaged binary file from text."""
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, content):
            return kind
    suffix = Path(name).suffix.lower()
    return "" if suffix == ".xls" else suffix  # many loggers call their tab-separated text .xls
