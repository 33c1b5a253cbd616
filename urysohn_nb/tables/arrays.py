"""Files of named arrays as tables: MATLAB, Octave, NumPy, HDF5, TDMS, Parquet and WAV."""

import io
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from urysohn_nb.tables.cells import SECONDS, distinct, time_unit
from urysohn_nb.tables.columns import from_frame
from urysohn_nb.tables.reading import ReadError, Reading, opening

HDF5 = rb"(?s:.{512})*?\x89HDF\r\n\x1a\n"  # the signature may follow a user block
_TDMS_EPOCH = np.datetime64("1904-01-01", "us")
_SHORTEST_SIGNAL = 0.1  # of the longest; a shorter vector holds parameters
_VALUES = ("values", "Values", "data", "Data", "Data_")
_LABELS = ("label", "name", "Name")

Named = Iterator[tuple[str, Any]]


def read_mat(content: bytes, reading: Reading) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder, opening("a MAT file"):
        from matio import load_from_mat  # in here, as importing it makes pandas warn

        if re.match(HDF5, content):  # as version 7.3 is
            _open_hdf5(content).close()
        path = Path(folder, "file.mat")  # the library takes only a path
        path.write_bytes(content)
        variables = load_from_mat(path)
    return _as_table({k: v for k, v in variables.items() if not k.startswith("__")}, reading)


def read_octave(text: str, reading: Reading) -> pd.DataFrame:
    """Octave's default format: lines of ``# key: value`` before each variable's numbers."""
    variables: dict[str, Any] = {}
    for block in re.split(r"^# name: ", text, flags=re.M)[1:]:
        name, *lines = block.splitlines()
        keys = dict(re.findall(r"^# (\w+): (.*)", block, re.M))
        kind = keys.get("type", "")
        rows = [s.replace("NA", "NaN").split() for s in lines if s.strip() and s[0] != "#"]
        name += "_" * (name in variables)  # fields of two structs
        is_plain = not re.search("string|complex|sparse|diag|perm", kind)
        if not (is_plain and re.search("scalar$|matrix|range|bool", kind)):
            variables |= {} if "struct" in kind else {name: None}
            continue
        with opening("an Octave text file"):
            if "range" in kind:
                first, last, step = map(float, rows[0][:3])
                variables[name] = first + step * np.arange(int((last - first) / step + 1e-9) + 1)
            elif "ndims" in keys:
                variables[name] = np.array(rows[1:], float).reshape([*map(int, rows[0])], order="F")
            else:
                shape = int(keys.get("rows", 1)), int(keys.get("columns", 1))
                variables[name] = np.array(rows, float).reshape(shape)
    return _as_table(variables, reading)


def read_numpy(content: bytes, reading: Reading) -> pd.DataFrame:
    with opening("a NumPy file without pickled objects"):
        stored = np.load(io.BytesIO(content), allow_pickle=False)
        variables = dict(stored) if isinstance(stored, Mapping) else {"": stored}
    return _as_table(variables, reading)


def _open_hdf5(content: bytes) -> Any:
    """A file whose data all lie within it. Any other could pull in what is on this computer."""
    import h5py

    def outside(name: str, link: Any) -> str | None:
        if isinstance(link, h5py.HardLink) and isinstance(node := file[name], h5py.Dataset):
            return name if node.external or node.is_virtual else None
        return name if isinstance(link, h5py.ExternalLink) else None

    file = h5py.File(io.BytesIO(content))
    if name := file.visititems_links(outside):
        raise ReadError(
            f"{name!r} is an external or virtual data set, which takes its values from another "
            "file: save the signals in one file"
        )
    return file


def read_hdf5(content: bytes, reading: Reading) -> pd.DataFrame:
    import h5py

    units: dict[str, str] = {}

    def contents(node: Any) -> Any:
        attrs = {key: np.asarray(value).squeeze()[()] for key, value in node.attrs.items()}
        if isinstance(node, h5py.Group):
            own = [k for k in node if isinstance(node.get(k, getlink=True), h5py.HardLink)]
            numbers = {key: value for key, value in attrs.items() if isinstance(value, np.number)}
            return numbers | {name: contents(node[name]) for name in own}
        if node.dtype.kind not in "iuf":
            return node[()]
        if isinstance(unit := attrs.get("units", attrs.get("unit")), str | bytes):
            unit = unit.decode(errors="replace") if isinstance(unit, bytes) else unit
            units[node.name[1:].replace("/", ".")] = unit.partition(" since ")[0]
        # Packed numbers, by the conventions of netCDF.
        stored = node[()]
        missing = np.r_[attrs.get("_FillValue", []), attrs.get("missing_value", [])]
        values = stored.astype(float) * attrs.get("scale_factor", 1) + attrs.get("add_offset", 0)
        return np.where(np.isin(stored, missing.astype(stored.dtype)), np.nan, values)

    with opening("an HDF5 file"), _open_hdf5(content) as file:
        variables = contents(file)
    table = _as_table(variables, reading)
    table.attrs["units"] = {name: unit for name, unit in units.items() if name in table}
    return table


def read_tdms(content: bytes, reading: Reading) -> pd.DataFrame:
    from nptdms import TdmsFile

    with opening("a TDMS file"):
        file = TdmsFile.read(io.BytesIO(content))
        groups = [group.name for group in file.groups() if group.channels()]
        groups = groups if (chosen := reading.chosen(groups)) is None else [chosen]
        channels = {
            f"{group}.{channel.name}" if len(groups) > 1 else channel.name: channel
            for group in groups
            for channel in file[group].channels()
        }
        values = {name: channel[:] for name, channel in channels.items()}
        timing = _timing({name: c.properties for name, c in channels.items() if len(c) > 1})
    if file.file_status.incomplete_final_segment:
        reading.remark("cut_short", "The file's last segment is incomplete: it was cut short.")
    table, step = _as_table(values, reading), timing["step"].min()
    shifts = (timing["start"] / step).round()
    if timing["step"].max() > step * (1 + 1e-6) or shifts.max() > len(table):
        cause = "its channels have different steps, or were not recorded at the same time"
        if len(groups) > 1:
            raise ReadError(cause, "sheet", f"give sheet= as one of the groups {groups}")
        raise ReadError(f"{cause}: export those that belong together")
    if shifts.any():  # a channel that starts later opens with gaps
        attrs, table = table.attrs, table.reindex(range(len(table) + int(shifts.max())))
        table = table.apply(lambda own: own.shift(int(shifts.get(own.name, 0))))
        table = table.loc[: table.last_valid_index()]
        table.attrs = attrs
    units = {name: channel.properties.get("unit_string") for name, channel in channels.items()}
    table.attrs["units"] = {name: unit for name, unit in units.items() if unit}
    table.attrs |= {"sample_time": float(f"{step:.12g}")} if len(timing) else {}
    return table


def _timing(channels: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    """The step of each channel that has one, and its start after the earliest, in seconds."""
    timing = pd.DataFrame(columns=["step", "offset", "date"], dtype=float)
    for name, said in channels.items():
        unit = time_unit(said.get("wf_xunit_string") or "s")
        if unit and 0 < said.get("wf_increment", 0) < np.inf:
            step, offset = said["wf_increment"], said.get("wf_start_offset", 0)
            date = (said.get("wf_start_time", _TDMS_EPOCH) - _TDMS_EPOCH) / np.timedelta64(1, "us")
            timing.loc[name] = step * SECONDS[unit], offset * SECONDS[unit], date
    dates = timing["date"]
    if dates.max() > 1e6 * 365 * SECONDS["d"]:  # beside true dates, the epoch stands for none
        dates = dates.mask(dates == 0)
    starts = ((dates - dates.min()) / 1e6).fillna(0) + timing["offset"]
    return timing.assign(start=starts - starts.min())


def read_parquet(content: bytes, reading: Reading) -> pd.DataFrame:
    with opening("a Parquet or Arrow file"):
        read = pd.read_parquet if content.startswith(b"PAR1") else pd.read_feather
        frame = read(io.BytesIO(content))
    return from_frame(frame, reading)


def read_wav(content: bytes, reading: Reading) -> pd.DataFrame:
    from scipy.io import wavfile

    with opening("an uncompressed WAV file"):
        rate, samples = wavfile.read(io.BytesIO(content))
        sample_time = 1 / rate
    if not len(samples):
        raise ValueError("it holds no samples")
    values = samples.reshape(len(samples), -1).astype(float)
    if samples.dtype.kind in "iu":
        full_scale = 2.0 ** (8 * samples.itemsize - 1)
        values = values / full_scale - (samples.dtype.kind == "u")
    table = pd.DataFrame(values, columns=[f"channel_{c + 1}" for c in range(values.shape[1])])
    table.attrs["sample_time"] = sample_time
    return table


def _as_table(variables: Mapping[str, Any], reading: Reading) -> pd.DataFrame:
    """Vectors and matrices become columns, and single numbers ``attrs["constants"]``."""
    names, columns, constants, skipped = [], [], {}, []
    for name, value in _leaves("", variables):
        if isinstance(value, pd.Series):
            names.append(name)
            columns.append(value.astype(float) if value.dtype.kind in "biuf" else value)
        elif isinstance(value, float):
            constants[name] = value
        else:
            skipped.append(name)
    if not columns:
        others = f", only {skipped}" if skipped else ""
        raise ValueError(
            f"it has no numeric vector or matrix{others}: save the signals as plain arrays"
        )
    signals = dict(zip(distinct(names), columns, strict=True))
    longest = max(map(len, columns))
    if reading.as_log:
        skipped += [name for name in signals if len(signals[name]) < _SHORTEST_SIGNAL * longest]
    table = pd.DataFrame({name: signals[name] for name in signals if name not in skipped})
    if skipped:
        reading.remark("left_out", f"Left out, as no signal: {skipped}.")
    if reading.as_log and (runs := _runs(table)) is not None:
        table = runs
    elif short := [name for name in table if len(signals[name]) < longest]:
        reading.remark("short_signals", f"Shorter than {longest:,}, so ending in gaps: {short}.")
    table.attrs = {"constants": constants, "skipped": skipped}
    return table


def _runs(table: pd.DataFrame) -> pd.DataFrame | None:
    """An array of structs that each hold the same signals, as one run after another."""
    runs: dict[str, dict[str, pd.Series]] = {}
    for name, column in table.items():
        if not (parts := re.fullmatch(r"(.+_\d+)\.(.+)", str(name))):
            return None
        runs.setdefault(parts[1], {})[parts[2]] = column
    fields, *others = {tuple(run) for run in runs.values()}
    if others or len(runs) < 2 or len(fields) < 2 or {"run", *_VALUES} & set(fields):
        return None
    tables = [pd.DataFrame(run).dropna(how="all") for run in runs.values()]
    return pd.concat([t.assign(run=n) for n, t in enumerate(tables, 1)], ignore_index=True)


def _leaves(name: str, value: Any) -> Named:
    """Each column as a Series, each single number as a float, and anything else as None."""
    if isinstance(value, pd.DataFrame):
        timed = value.index.dtype.kind in "Mm"
        table = value.reset_index(names=value.index.name or "Time") if timed else value
        yield from ((str(label), column.reset_index(drop=True)) for label, column in table.items())
    elif isinstance(value, Mapping):
        yield from _fields(name, value)
    elif isinstance(getattr(value, "properties", None), Mapping):  # a MATLAB object
        yield from _object(name, value.classname, value.properties)
    elif isinstance(value, np.ndarray | np.generic) and type(value).__name__ != "MatlabFunction":
        yield from _array(name, np.asarray(value).squeeze())
    else:
        yield name, None


def _fields(name: str, fields: Mapping[str, Any]) -> Named:
    """A struct of values and their label, as Simulink logs a signal, goes by that label."""
    values = next((fields[key] for key in _VALUES if key in fields), None)
    label = next(filter(None, (_text(fields.get(key)) for key in _LABELS)), "")
    if name and values is not None and label:
        yield from _leaves(label, values)
        fields = {key: fields[key] for key in fields if key not in (*_VALUES, *_LABELS)}
    for key, value in fields.items():
        if key not in ("blockName", "label", "title", "plotStyle"):  # Simulink's own notes
            yield from _leaves(f"{name}.{key}" if name else key, value)


def _object(name: str, kind: str, properties: Mapping[str, Any]) -> Named:
    if kind == "timeseries":
        even = getattr(properties.get("TimeInfo"), "properties", {})  # even stamps are not stored
        yield from _leaves(f"{name}.Time", properties.get("Time_", np.empty(0)))
        yield from _leaves(f"{name}.Increment", even.get("Increment_", np.empty(0)))
        yield from _leaves(name, properties.get("Data_"))
    elif kind == "function_handle":
        yield name, None
    else:
        yield from _fields(name, properties)


def _text(value: Any) -> str:
    is_text = isinstance(value, np.ndarray) and value.dtype.kind in "UT" and value.size == 1
    return str(value.item()).strip() if is_text else ""


def _array(name: str, array: np.ndarray) -> Named:
    if not array.size:
        return
    if array.dtype.names and not array.dtype.hasobject:  # NumPy's records
        yield from _fields(name, {field: array[field] for field in array.dtype.names})
    elif array.dtype.hasobject and array.dtype.kind != "T":  # MATLAB's structs and cells
        parts = list(array.ravel())
        if array.dtype.names:
            parts = [{field: part[field] for field in array.dtype.names} for part in parts]
        yield from _leaves(name, parts[0]) if len(parts) == 1 else _one_by_one(name, parts)
    elif array.dtype.kind not in "biufcMm" or array.ndim > 2:
        yield name, None
    elif array.dtype.kind == "c":
        yield from _array(f"{name}.real", array.real)
        yield from _array(f"{name}.imag", array.imag)
    elif array.ndim == 2:  # time is the longer axis
        yield from _numbered(name or "column", array if len(array) < len(array.T) else array.T)
    elif array.ndim == 1:
        yield name or "column_1", pd.Series(array.astype(array.dtype.newbyteorder("=")))
    elif array.dtype.kind == "m":
        yield name, float(array / np.timedelta64(1, "s"))
    else:
        yield name, None if array.dtype.kind == "M" else float(array)


def _one_by_one(name: str, parts: list[Any]) -> Named:
    """Cells or structs with one sample each are joined into columns; others are numbered."""
    each = [list(_leaves(name, part)) for part in parts]
    if all(value is None or isinstance(value, float) for own in each for _, value in own):
        for label, column in pd.DataFrame(map(dict, each)).items():
            yield str(label), column if column.dtype.kind == "f" else None
    else:
        yield from _numbered(name, parts)


def _numbered(name: str, parts: Any) -> Named:
    for number, part in enumerate(parts, start=1):
        yield from _leaves(f"{name}_{number}", part)
