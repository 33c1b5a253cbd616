"""One made-up record, laid out as instruments, loggers and historians write it."""

import io
import pickle
import re
import warnings
from contextlib import suppress
from itertools import dropwhile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import urysohn_nb as un
from urysohn_nb.tables import ReadError

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 60
U = np.random.default_rng(0).uniform(1, 9, ROWS // 5).round(1).repeat(5)
Y = (np.convolve(U, 0.5 ** np.arange(8))[:ROWS] + 0.01).round(2)
START = pd.Timestamp("2024-03-31 23:55")


def lines(pattern, rows=range(ROWS), step=10, raised=0):
    """`|` stands for the separator, `i` counts the rows, `s` is seconds and `t` the date."""
    return "".join(
        pattern.format(
            i=i,
            s=i * step,
            ms=round(1000 * i * step),
            t=START + pd.Timedelta(seconds=i * step),
            u=U[i],
            y=round(Y[i] + raised, 2),
        )
        + "\n"
        for i in rows
    )


def runs(first, second=None, between=""):
    return lines(first) + between + lines(second or first, raised=1)


def beside(settings, text):
    rows = text.splitlines(keepends=True)
    left = settings + ["|" * settings[0].count("|")] * (len(rows) - len(settings))
    return "".join(f"{setting}|{row}" for setting, row in zip(left, rows, strict=True))


def read(text, sep=",", **options):
    return un.read_log(text.replace("|", sep).encode(), **options)


def kinds(log):
    return [finding.kind for finding in log.findings]


def assert_is_the_record(log, names=("u", "y"), step=10, records=1):
    assert list(log.table) == list(names)
    np.testing.assert_allclose(log.table, np.vstack([np.c_[U, Y + n] for n in range(records)]))
    assert log.sample_time == (step and pytest.approx(step, rel=1e-6))
    assert log.lengths.tolist() == [ROWS] * records


ISO = "{t:%Y-%m-%d %H:%M:%S}"
PLAIN = lines("{s}|{u}|{y}")
LONG = f"{ISO}|u|{{u}}\n{ISO}|y|{{y}}"
LVM = "LabVIEW Measurement|\nSeparator|Tab\nTime|09:00:00.25\n***End_of_Header***|\n|\n"
SEGMENT = "Channels|2||\nSamples|60|60|\nX0|0.0|0.0|\nDelta_X|10.0|10.0|\n***End_of_Header***|||\n"
SCOPE = ["Record Length|6.0e+01|", "Sample Interval|1.0e+01|", "||", "Vertical Units|V|"]

# Each holds u and y, 10 s apart.
LAYOUTS = {
    "seconds": "t|u|y\n" + PLAIN,
    "time last": "u|y|Time [s]\n" + lines("{u}|{y}|{s}"),
    "hours": "Time (hrs)|u|y\n" + lines("{s:.9f}|{u}|{y}", step=1 / 360),
    "minutes under the name": "Zeit|u|y\nmin|V|V\n" + lines("{s:.9f}|{u}|{y}", step=1 / 6),
    "millis": "millis|u|y\n" + lines("{ms}|{u}|{y}"),
    "timeMs": "timeMs|u|y\n" + lines("{ms}|{u}|{y}"),
    "t_us": "t_us|u|y\n" + lines("{ms}000|{u}|{y}"),
    "t/s": "t/s|u|y\n" + PLAIN,
    "unit in the cells": "time|u|y\n" + lines("{ms} ms|{u} V|{y}%"),
    "Unix seconds": "timestamp|u|y\n" + lines("1711929{s:03}|{u}|{y}"),
    "Unix milliseconds": "ts|u|y\n" + lines("1711929{s:03}000|{u}|{y}"),
    "Excel's days": "Time|u|y\n"
    + lines("45382{s:.9f}|{u}|{y}", step=1 / 8640).replace("20.", "2."),
    "past midnight": "time|u|y\n" + lines("{t:%H:%M:%S}|{u}|{y}"),
    "twelve hours": "time|u|y\n" + lines("{t:%I:%M:%S %p}|{u}|{y}"),
    "minutes and seconds": "time|u|y\n" + lines("{t:%M:%S}.0|{u}|{y}"),
    "milliseconds after a colon": "time|u|y\n" + lines("{t:%H:%M:%S}:250|{u}|{y}"),
    "newest first": "time|u|y\n" + lines("{t:%H:%M:%S}|{u}|{y}", range(ROWS)[::-1]),
    "date and time": "Date|Time|u|y\n" + lines("{t:%d/%m/%Y}|{t:%H:%M:%S}|{u}|{y}"),
    "time and date": "Time|Date|u|y\n" + lines("{t:%I:%M:%S %p}|{t:%m/%d/%y}|{u}|{y}"),
    "date on its first row": "Date|Time|u|y\n"
    + lines("{t:%Y-%m-%d}|{t:%T}|{u}|{y}", [0])
    + lines("|{t:%T}|{u}|{y}", range(1, ROWS)),
    "compact date": "time|u|y\n" + lines("{t:%Y%m%d%H%M%S}|{u}|{y}"),
    "compact date and time": "Date|Time|u|y\n" + lines("{t:%Y%m%d}|{t:%T}|{u}|{y}"),
    "named day": "time|u|y\n" + lines("{t:%a %b %d %H:%M:%S %Y}|{u}|{y}"),
    "as in e-mail": "time|u|y\n" + lines('"{t:%a, %d %b %Y %T} GMT"|{u}|{y}'),
    "named month and a zone": "time|u|y\n" + lines("{t:%d %B %Y %T} -03:30|{u}|{y}"),
    "days and a clock": "time|u|y\n" + lines("{t:0d %T}|{u}|{y}").replace("0d 00", "1d 00"),
    "a buoy's calendar": "YY|MM|DD|hh|mm|sec|u|y\n" + lines("{t:%Y|%m|%d|%H|%M|%S}|{u}|{y}"),
    "underscore": "time|u|y\n" + lines("{t:%Y-%m-%d_%H:%M:%S}|{u}|{y}"),
    "calendar": "Year|Month|Day|Hour|Min|Sec|u|y\n" + lines("{t:%Y|%m|%d|%H|%M|%S}|{u}|{y}"),
    "zone and id": "created_at|entry_id|u|y\n" + lines(ISO + " UTC|{i}|{u}|{y}"),
    "date and elapsed": "Scan|Stamp|Elapsed (s)|u|y\n" + lines("{i}|" + ISO + "|{s}|{u}|{y}"),
    "pandas' index": "|time|u|y\n" + lines("{i}|{s}|{u}|{y}"),
    "repeated rows": "time|u|y\n" + lines("{s}|{u}|{y}", [*range(30), 29, 29, *range(30, ROWS)]),
    "every row twice": "time|u|y\n" + lines("{s}|{u}|{y}", np.arange(ROWS).repeat(2).tolist()),
    "overlapping exports": "time|u|y\n"
    + lines(ISO + "|{u}|{y}", range(40))
    + "time|u|y\n"
    + lines(ISO + "|{u}|{y}", range(25, ROWS)),
    "shuffled": "time|u|y\n"
    + lines("{s}|{u}|{y}", np.random.default_rng(0).permutation(ROWS).tolist()),
    "a padded heading": "time|u|y\nStep Information: R=1K||\n" + PLAIN,
    "unknown units": "time|u|y\n" + lines("{s}|{u} pcs|{y} NTU"),
    "millis()": "millis()|u|y\n" + lines("{ms}|{u}|{y}"),
    "timems": "timems|u|y\n" + lines("{ms}|{u}|{y}"),
    "hrs.": "Time (hrs.)|u|y\n" + lines("{s:.9f}|{u}|{y}", step=1 / 360),
    "mm:ss": "Time (mm:ss)|u|y\n" + lines("{t:%M:%S}|{u}|{y}"),
    "rows in turns": "time|u|y\n" + lines(f"{ISO}.1|{{u}}|\n{ISO}.3||{{y}}"),
    "tags in turns": "Interval: 10 s\nname|value\n" + lines("u|{u}\ny|{y}"),
    "tags with a validity": "VarName|Time|VarValue|Validity\n" + lines("u|{s}|{u}|1\ny|{s}|{y}|1"),
    "step in the header": "u|y|t0 = -5e-3s|tInc = 10\n" + lines("{u}|{y}||"),
    "settings for each channel": "TraceName|u|y\nBlockSize|60|60\nVUnit|V|V\nSampleRate|0.1|0.1\n"
    + lines("|{u}|{y}"),
    "leftovers before the header": "0|9.41\nms|u|y\n" + lines("{ms}|{u}|{y}"),
    "labels in a program's log": lines(ISO + ",125 INFO u={u}|y={y}"),
    "labels after a count": "Interval: 10 s\n" + lines("{i}|u={u}|y={y}"),
    "messages": "time|u|y\n" + PLAIN.replace("\n300|", "\nWiFi reconnected\n300|"),
    "a column of words": "time|mode|u|y|note\n" + lines("{s}|auto|{u}|{y}|"),
    "four header rows": '"TOA5"|"Rig"|"CR6"|"7"\n"TIMESTAMP"|"RECORD"|"u"|"y"\n'
    '"TS"|"RN"|"arb"|"furlongs"\n""|""|"Avg"|"Avg"\n' + lines(f'"{ISO}"|{{i}}|{{u}}|{{y}}'),
    "three, padded": "TIMESTAMP|u|y|\nTS|V|m|\n|Smp|Avg|\n" + lines(ISO + "|{u}|{y}|"),
    "numbered rows": '"Plot Title: rig"\n"#"|"Date Time GMT-05:00"|"u"|"y"|"Stopped"\n'
    + lines("{i}|{t:%m/%d/%y %I:%M:%S %p}|{u}|{y}|"),
    "a hash for a name": "#|time|u|y\n" + lines("{i}|{s}|{u}|{y}"),
    "signs set apart": "No.|Date&Time|ms|u|y\n" + lines("{i}|{t:%Y/%m/%d %T}|0|+ {u}|+ {y}"),
    "names over units": "Model|X1\nSource|u|y\nSecond|Value|Value\n" + PLAIN,
    "names over units, and a blank": "Time|u|y\n(ms)|(V)|(mV)\n\n" + lines("{ms}|{u}|{y}"),
    "step beside the names": "X|u|y|Start|Increment|\nSequence|Volt|Volt|-8.0e-04|1.0e+01\n"
    + lines("{i}|{u}|{y}|"),
    "step above": "Sample interval (ms)|10000\nu|y\n" + lines("{u}|{y}"),
    "step as a clock": "Logging interval: 00:00:10\nSample|u|y\n" + lines("{i}|{u}|{y}"),
    "rate in a comment": "# gain = 2; fs = 0.1 Hz\nu|y\n" + lines("{u}|{y}"),
    "rate and unit in cells": "Sampling rate|0.1|Hz\n\nu|y\n" + lines("{u}|{y}"),
    "step settles the unit": "Sample period: 10 s\ntime|u|y\n" + lines("{ms}|{u}|{y}"),
    "step in a column": "u|y|Ts\n" + lines("{u}|{y}|10", [0]) + lines("{u}|{y}|", range(1, ROWS)),
    "settings beside": beside(
        beside([*SCOPE, "Source|u|"], lines("{s}|{u}|")).splitlines(),
        beside([*SCOPE, "Source|y|"], lines("{s}|{y}|")),
    ),
    "LabVIEW": LVM + SEGMENT + "X_Value|u|y|Comment\n" + PLAIN,
    "LabVIEW without times": LVM + SEGMENT + "X_Value|u|y|Comment\n" + lines("|{u}|{y}"),
    "LabVIEW with two": LVM + "X_Value|u|X_Value|y|Comment\n" + lines("{s}|{u}|{s}|{y}"),
    "LabVIEW in segments": LVM
    + f"{SEGMENT}X_Value|u|y|Comment\n{lines('{s}|{u}|{y}', range(30))}|\n"
    + f"{SEGMENT}X_Value|u|y|Comment\n{lines('{s}|{u}|{y}', range(30, ROWS))}",
    "tags": "Time|Tag|Value\n" + lines(LONG),
    "tags newest first": "Time|Tag|Value\n"
    + lines(f"{ISO}|u|{{u}}\n{ISO}|y|{{y}}", range(ROWS)[::-1]),
    "tag by tag": "Point|When|Reading|Quality\n"
    + lines("u|{t:%T}|{u}|Good")
    + lines("y|{t:%T}|{y}|Good"),
    "tags a little apart": "entity|state|last_changed\n"
    + lines("u|{u}|{t:%FT%T}.100Z\ny|{y}|{t:%FT%T}.350Z"),
    "tags with units and ids": "id|time|name|value|unit\n"
    + lines("{i}0|{s}|u|{u}|V\n{i}1|{s}|y|{y}|K"),
    "a time for each": "u Time|u|y Time|y\n" + lines(f"{ISO}.0|{{u}}|{ISO}.4|{{y}}"),
    "labels": lines("t:{s}|u:{u}|y:{y}"),
    "labels with units": "Booting v1.2\n" + lines("time = {ms} ms|u = {u} V|y = {y} *C"),
    "labels on a line each": lines(">t:{s}\n>u:{u}\n>y:{y}"),
    "labels after a stamp": lines("{t:%T}.125 -> u: {u}|y: {y}"),
    "labels in JSON": lines('{{"time": "{t:%FT%T}Z"| "u": {u}| "y": {y}}}'),
    "labels cut at the start": ".2|y:1.08\n" + lines("t:{s}|u:{u}|y:{y}"),
    "serial monitor": "23:54:59.000 -> u|y\n" + lines("{t:%T}.125 -> {u}|{y}"),
    "no year": "Date/Time|u|y\n" + lines(" {t:%m/%d  %T}|{u}|{y}"),
    "no year, and 24:00": "Date/Time|u|y\n"
    + lines("{t:%m/%d %T}|{u}|{y}").replace("04/01 00:00:00", "03/31 24:00:00"),
    "no year, over New Year": "time|u|y\n"
    + lines("{t:%b %d %T}|{u}|{y}").replace("Mar", "Dec").replace("Apr", "Jan"),
    "no year, but a leap day": "time|u|y\n"
    + lines("{t:%d/%m %T}|{u}|{y}").replace("31/03", "29/02").replace("01/04", "01/03"),
    "no year, in a column of its own": "Date|Time|u|y\n" + lines("{t:%m/%d|%T}|{u}|{y}"),
    "a compact date before its time": "time|u|y\n" + lines("{t:%Y%m%d %T}|{u}|{y}"),
    "a dash in a compact stamp": "time|u|y\n" + lines("{t:%Y%m%d-%H%M%S}|{u}|{y}"),
    "24:00": "time|u|y\n" + lines(ISO + "|{u}|{y}").replace("04-01 00:00:00", "03-31 24:00:00"),
    "a stroke before the time": "time|u|y\n" + lines("{t:%Y/%m/%d/%T}.000000|{u}|{y}"),
    "compact, under any name": "MESS|u|y\n" + lines("{t:%Y%m%d%H%M%S}|{u}|{y}"),
    "compact date and compact time": "YYYYMMDD|HHMMSS|u|y\n" + lines("{t:%Y%m%d|%H%M%S}|{u}|{y}"),
    "date and compact time": "Date|Time|u|y\n" + lines("{t:%F|%H%M%S}|{u}|{y}"),
    "the query's span first": "_start|_time|u|y\n"
    + lines("2024-03-01T10:00:00Z|{t:%FT%T}Z|{u}|{y}"),
    "guarded cells": "time|u|y\n" + lines(f'="{ISO}"|\'{{u}}|="{{y}}"'),
    "a wider table above": "Well|Screen|East|North|Top\nW1|1|120|340|82\nW1|2|120|340|61\n\n"
    + "time|u|y\n"
    + PLAIN,
    "a like table above": "gain|offset|range\n" + "1|2|3\n" * 8 + "||\ntime|u|y\ns|V|V\n" + PLAIN,
    "a longer list above": "id|low|high|rate\n" + "1|2|3|4\n" * 30 + "time|u|y\n" + PLAIN,
    "settings above each channel": "Memory Length|60|Memory Length|60|\nSource|u|Source|y|\n"
    + "Vertical Units|V|Vertical Units|V|\nWaveform Data||Waveform Data||\n"
    + lines("{s}|{u}|{s}|{y}|"),
    "settings alone above each": "Source|u|Source|y\nSampling Period|10|Sampling Period|10\n"
    + lines("{s}|{u}|{s}|{y}"),
    "settings over each unit of time": "Source|u|Source|y\nTime (ms)|Value|Time (ms)|Value\n"
    + lines("{ms}|{u}|{ms}|{y}"),
    "settings above, apart": "Channel|u||Channel|y\nRecord Length|60||Record Length|60\n"
    + "\nTIME|u||TIME|y\n"
    + lines("{s}|{u}||{s}|{y}"),
    "settings beside, with no step": beside(
        beside(["Record Length|60|Points", "Source|u|"], lines("{s}|{u}|")).splitlines(),
        beside(["Record Length|60|Points", "Source|y|"], lines("{s}|{y}")),
    ),
    "marker rows": "VarName|Time|VarValue\n"
    + lines("$RT_ON$|{s}|0", [0])
    + lines("u|{s}|{u}\ny|{s}|{y}")
    + "$RT_OFF$|590|0\nShutdown|595|1\n$RT_COUNT$|122|\n",
    "tags, one in part twice": "Time|Tag|Value\n" + lines(LONG) + lines(ISO + "|u|{u}", range(9)),
    "a tag with blanks": "Time|Tag|Value\n" + lines(LONG).replace("|u|", "|u |", 3),
    "tags half a step apart": "time|tag|value\n"
    + lines("{s}|u|{u}")
    + "".join(f"{10 * i + 5 + 0.1 * (-1) ** i}|y|{y}\n" for i, y in enumerate(Y)),
    "terminal's banner": "=~=~= PuTTY log 2024.03.31 09:00:00 =~=~=\nt|u|y\n" + PLAIN,
}
# A separator, a decimal mark, an encoding and a line end.
SAVED = {
    "comma": (",", ".", "utf-8", "\n"),
    "semicolon": (";", ",", "utf-16", "\r\n"),
    "tab": ("\t", ".", "utf-8-sig", "\r"),
}
# The quick suite reads each layout in one of those ways, in turn.
SAVED_LAYOUTS = [
    pytest.param(layout, saved, marks=[pytest.mark.slow] if (i + j) % len(SAVED) else [])
    for i, layout in enumerate(LAYOUTS)
    for j, saved in enumerate(SAVED)
]


@pytest.mark.parametrize(("layout", "saved"), SAVED_LAYOUTS)
def test_every_layout_gives_the_record_without_a_warning(layout, saved):
    sep, decimal, encoding, line_end = SAVED[saved]
    text = re.sub(r"(?<![:\d])(\d+)\.(?=\d)", rf"\1{decimal}", LAYOUTS[layout]).replace("|", sep)
    assert_is_the_record(un.read_log(text.replace("\n", line_end).encode(encoding)))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('"Time\n(s)"|"Flow\n(l/min)"|"Level\n(cm)"\n' + PLAIN, ["Flow (l/min)", "Level (cm)"]),
        ("x-axis|1|2\nsecond|Volt|Volt\n" + PLAIN, ["1", "2"]),
        ("Time|Tank 1|Tank 2\n|level|level\n" + PLAIN, ["Tank 1", "Tank 2"]),
        ("Time|Pump|\n|in|out\n" + PLAIN, ["in", "out"]),
        ("time|signal|response\n" + PLAIN, ["signal", "response"]),
        ("time|5V|12V\n" + PLAIN, ["5V", "12V"]),
        ("time|Residence time (s)|T\n" + PLAIN, ["Residence time (s)", "T"]),
        ("time|channel|value\n" + lines("{s}|1|{u}\n{s}|2|{y}"), ["channel 1", "channel 2"]),
        ("Index  time  v(1)  v(2)\n---------\n" + lines("{i}  {s}  {u}  {y}"), ["v(1)", "v(2)"]),
        (
            "% Model: a\n% Time (s)    u (V)    y (K)\n" + lines("{s}   {u}   {y}"),
            ["u (V)", "y (K)"],
        ),
        (lines("t={s} pwm={u} temp={y}"), ["pwm", "temp"]),
        (lines("t: {ms} ms Set point: {u} % Temp: {y} C"), ["Set point", "Temp"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_names(text, names):
    assert_is_the_record(read(text), names)


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("t|u|y\n" + runs("{s}|{u}|{y}"), 10),
        ("time|u|y\nStep: R=1K\n" + runs("{s}|{u}|{y}", between="Step: R=2K  (Run: 2/2)\n"), 10),
        ("Run|t|u|y\n" + runs("1|{s}|{u}|{y}", "2|{s}|{u}|{y}"), 10),
        ("t|rig|u|y\n" + runs("{s}|A|{u}|{y}", "{s}|B|{u}|{y}"), 10),
        ("time|tag|value\n" + runs("{s}|u|{u}\n{s}|y|{y}"), 10),
        ("t|u|y\n" + runs("{s}|{u}|{y}", "9{s:03}|{u}|{y}"), 10),
        ("trial|u|y\n" + runs("1|{u}|{y}", "2|{u}|{y}"), None),
        ("u|y\n" + runs("{u}|{y}", between="u|y\n"), None),
        ("n|u|y\n" + runs("{i}|{u}|{y}"), None),
    ],
    ids=[
        "again",
        "headings",
        "numbered",
        "named",
        "tags",
        "pause",
        "no time",
        "header again",
        "counter",
    ],
)
def test_runs_become_records(text, step):
    log = read(text)
    assert_is_the_record(log, step=step, records=2)
    assert "time_jump" in kinds(log)


@pytest.mark.parametrize("cell", ["\t{}", "{}\t", '"\t{}"'])
@pytest.mark.parametrize("row", ["<>|{u}|{y}", "{u}|<>|{y}", "{u}|{y}|<>"])
def test_a_tab_that_pads_a_cell_separates_nothing(row, cell):
    header = row.replace("<>", "time").format(u="u", y="y")
    for sep in ",;":
        assert_is_the_record(read(f"{header}\n" + lines(row.replace("<>", cell.format(ISO))), sep))


@pytest.mark.parametrize(
    "order",
    [
        ["Test Time (s)", "Step Time (s)", "u", "y"],
        ["Step Time (s)", "Test Time (s)", "u", "y"],
        ["Test Time (s)", "u", "Step Time (s)", "y"],
        ["Step Time (s)", "u", "Test Time (s)", "y"],
        ["Test Time (s)", "u", "Total Time (s)", "y"],
        ["Test Time (s)", "u", "Test Time (min)", "y"],
        ["Step Time", "u", "Test Time", "y"],
    ],
    ids=" ".join,
)
def test_a_second_clock_of_the_same_rows_moves_no_reading(order):
    s = 10.0 * np.arange(ROWS)
    columns = {
        "Test Time (s)": s,
        "Step Time (s)": s % 250,
        "Total Time (s)": s + 70,
        "u": U,
        "y": Y,
    }
    columns |= {"Test Time": pd.to_timedelta(s, "s"), "Step Time": pd.to_timedelta(s % 250, "s")}
    assert_is_the_record(un.read_log(pd.DataFrame(columns | {"Test Time (min)": s / 60})[order]))


def test_channels_with_clocks_of_their_own_are_aligned():
    s = 10 * np.arange(ROWS)
    log = un.read_log(pd.DataFrame({"Time A": s, "u": U, "Time B": s + 30, "y": Y}))
    np.testing.assert_array_equal(log.table, np.c_[[*U, *[np.nan] * 3], [*[np.nan] * 3, *Y]])


@pytest.mark.parametrize("name", ["Ns", "Min", "Day"])
def test_a_steps_number_that_is_named_like_a_unit_is_not_the_time(name):
    frame = pd.DataFrame(
        {name: np.arange(ROWS) // 20, "time/s": 10 * np.arange(ROWS), "u": U, "y": Y}
    )
    log = un.read_log(frame)
    assert (log.time_columns, log.sample_time, log.table.y.tolist()) == (["time/s"], 10, Y.tolist())


@pytest.mark.parametrize(
    ("whole", "part", "per_second"),
    [
        (".header.stamp.secs", ".header.stamp.nsecs", 10**9),
        ("header/stamp/sec", "header/stamp/nanosec", 10**9),
        ("tv_sec", "tv_usec", 10**6),
        ("timestamp", "ms", 1000),
        ("time_s", "time_us", 10**6),
    ],
)
@pytest.mark.parametrize("start", [412, 1_711_929_000])
def test_whole_seconds_and_their_parts_are_joined(whole, part, per_second, start):
    seconds, parts = np.divmod((35 + np.arange(ROWS)) * per_second // 50, per_second)
    frame = pd.DataFrame({whole: start + seconds, part: parts, "u": U, "y": Y})
    assert_is_the_record(un.read_log(frame), step=0.02)


@pytest.mark.parametrize(
    ("header", "layout", "step"),
    [
        ("YYYYMMDD", "%Y%m%d", 86400),
        ("day", "%Y%m%d", 86400),
        ("DATE", "%y%m%d", 86400),
        ("MESS_DATUM", "%Y%m%d%H", 3600),
        ("YYYYMMDD|HH", "%Y%m%d|%H", 3600),
        ("Date|HHMM", "%F|%H%M", 600),
        ("YEAR|DOY", "%Y|%j", 86400),
        ("Date|Time", "%d.%m.%Y|%H.%M.%S", 10),
        ("Time", "%d.%m.%Y %H.%M.%S", 10),
    ],
)
def test_dates_written_as_numbers(header, layout, step):
    log = read(f"{header}|u|y\n" + lines(f"{{t:{layout}}}|{{u}}|{{y}}", step=step))
    assert_is_the_record(log, step=step)


def durations(seconds, part="{}{}"):
    """As in 50s, 1m0s and 1h2m30s."""
    for own in seconds:
        parts = zip([own // 86400, own // 3600 % 24, own // 60 % 60, own % 60], "dhms", strict=True)
        yield "".join(part.format(*pair) for pair in dropwhile(lambda p: not p[0], parts)) or "0s"


@pytest.mark.parametrize("step", [2, 10, 450, 5000])
@pytest.mark.parametrize(("part", "sep"), [("{}{}", " "), ("{}{} ", ","), ("{} {} ", "\t")])
def test_durations_in_parts_are_times(step, part, sep):
    rows = zip(durations(range(0, ROWS * step, step), part), U, Y, strict=True)
    text = "elapsed|u|y\n" + "".join(f"{t}|{u}|{y}\n" for t, u, y in rows)
    assert_is_the_record(read(text, sep), step=step)


def test_a_duration_has_a_decimal_comma_or_needs_its_unit():
    text = "time;y\n59,5s;1\n1m0s;2\n1m500ms;3\n61;4\n1m1,5s;5\n"
    with pytest.warns(UserWarning, match="unreadable cell.*'61'"):
        assert read(text).time.dt.total_seconds().tolist() == [59.5, 60, 60.5, 61, 61.5]
    assert read("time;y\n0s;2m\n1s;3m\n").units == {"y": "m"}


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("period", [250, 1000])
def test_a_steps_clock_in_parts_is_not_the_time(place, period):
    seconds = 10 * np.arange(ROWS)
    frame = pd.DataFrame({"Test Time (s)": seconds, "u": U, "y": Y})
    frame.insert(place, "Step Time", list(durations(seconds % period)))
    assert_is_the_record(un.read_log(frame))


def test_durations_that_are_readings_move_no_row():
    took = np.random.default_rng(0).permutation(400)[:ROWS]
    frame = pd.DataFrame({"took": list(durations(took)), "u": U, "y": Y})
    with pytest.warns(UserWarning, match="'took' holds text"):
        assert_is_the_record(un.read_log(frame), step=None)
    frame = frame.assign(took=[f"0:{s // 60:02}:{s % 60:02}" for s in took], t=10 * np.arange(ROWS))
    assert_is_the_record(un.read_log(frame))


def test_a_steps_clock_in_an_unknown_spelling_names_no_signals():
    clock = [f"{i % 15} ticks in" for i in range(ROWS)]
    with pytest.warns(UserWarning, match="'step' holds text"):
        log = un.read_log(pd.DataFrame({"t": 10 * np.arange(ROWS), "step": clock, "u": U, "y": Y}))
    assert_is_the_record(log)


def test_a_table_below_is_not_taken_for_readings():
    with pytest.warns(UserWarning, match="Another table starts on line 63"):
        assert_is_the_record(read("time|u|y\n" + PLAIN + "\nleast|mean|most\n1|2|3\n4|5|6\n"))


def test_an_oscilloscopes_channels_without_names_lose_their_time_columns():
    settings = ["Record Length|60|Points", "Sample Interval|10|s", "Trigger Point|5|Samples"]
    left, right = beside(settings, lines("{s}|{u}|")), beside(settings, lines("{s}|{y}"))
    assert_is_the_record(read(beside(left.splitlines(), right)), ["column_5", "column_11"])


def test_units_in_the_names_travel_with_the_columns():
    log = read("t|oven (°C)|flow [m³/h] (mean)|v(1)|T (inlet)\n" + lines("{s}|{u}|{y}|{u}|{y}"))
    assert log.units == {"oven (°C)": "°C", "flow [m³/h] (mean)": "m³/h"}
    assert log.table["oven (°C)"][5:].attrs["units"] == log.units


def test_switches_and_quantities_become_numbers_but_read_table_leaves_them():
    text = "valve;heater;fan;T\n63,7%;ON;false;21,5 °C\n5%;Off;TRUE;22 °C\n7,5 %;ON;;-1,5°C\n"
    log = read(text)
    expected = [[63.7, 1, 0, 21.5], [5, 0, 1, 22], [7.5, 1, np.nan, -1.5]]
    np.testing.assert_array_equal(log.table, expected)
    assert log.units == {"valve": "%", "T": "°C"}
    assert un.read_table(text.encode()).heater.tolist() == ["ON", "Off", "ON"]
    with pytest.raises(ReadError, match="mixes units.*900 mV"):
        read("u|y\n900 mV|1\n1.1 V|2\n")


@pytest.mark.parametrize("name", ["T (°C)", "T", "t_out", "h", "d (mm)", "Temps (°C)", "Delay (s)"])
def test_a_signal_that_only_rises_is_not_the_time(name):
    rising = 80 - 60 * 0.9 ** np.arange(ROWS)
    log = un.read_log(pd.DataFrame({name: rising, "u": U}))
    assert (list(log.table), log.time, log.sample_time, log.findings) == (
        [name, "u"],
        None,
        None,
        [],
    )


def test_an_unsure_time_column_is_said_to_be_so():
    with pytest.warns(UserWarning, match="'column_1'.*taken as the time.*time=False"):
        log = read(PLAIN)
    assert_is_the_record(log, ["column_2", "column_3"], step=None)
    assert [(f.kind, f.settings) for f in log.findings] == [("unsure_time", {"option": "time"})]
    with pytest.warns(UserWarning, match="'ramp'.*kept as a signal"):
        assert list(read("ramp|u|y\n" + PLAIN).table) == ["ramp", "u", "y"]
    assert_is_the_record(read("ramp|u|y\n" + PLAIN, time="ramp", time_unit="ms"), step=0.01)
    assert_is_the_record(read("ramp|u|y\n" + PLAIN, time="ramp"))
    assert list(read("t|u|y\n" + PLAIN, time=False).table) == ["t", "u", "y"]


def test_a_line_cut_at_the_start_shifts_nothing():
    with pytest.warns(UserWarning, match="Line 1 has too few cells"):
        log = read("40|9.41\n" + PLAIN, time="column_1")
    assert_is_the_record(log, ["column_2", "column_3"])


def test_a_garbled_line_among_labelled_ones_is_named():
    with pytest.warns(UserWarning, match="1 line.*no known label.*line 61"):
        read(runs("u:{u} y:{y}", between="\x7f1.2\n"))


def test_a_column_in_an_unknown_spelling_or_unit_is_named():
    with pytest.warns(UserWarning, match="'when' holds text such as 'tick 0'"):
        assert_is_the_record(read("when|u|y\n" + lines("tick {i}|{u}|{y}")), step=None)
    log = read("time (ticks)|u|y\n" + PLAIN)
    assert_is_the_record(log, step=None)
    assert [finding.settings for finding in log.findings] == [{"option": "time_unit"}]


@pytest.mark.parametrize("dated", [False, True])
def test_days_of_the_week_are_no_tags(dated):
    days = pd.date_range("2024", periods=ROWS)
    frame = pd.DataFrame({"day": days.day_name(), "y": Y}, days if dated else None)
    assert un.read_log(frame).table.to_dict("list") == {"y": Y.tolist()}


def test_the_stamps_and_the_columns_that_gave_them():
    log = read(LAYOUTS["date and time"])
    assert log.time.tolist() == pd.date_range(START, periods=ROWS, freq="10s").tolist()
    assert (log.time_columns, log.time_choices) == (["Date", "Time"], ["Date", "Time", "u", "y"])
    assert repr(log) == "60 samples of ['u', 'y'] in 1 record(s), 10 s apart"
    assert_is_the_record(read(LAYOUTS["date and time"], time=["Date", "Time"]))


def test_data_frames_are_read_and_left_as_they_were():
    times = pd.date_range(START, periods=ROWS, freq="10s", tz="CET")
    plain = pd.DataFrame({"u": U, "y": Y})
    for frame in (
        plain.set_axis(times)[::-1],
        plain.set_axis(times.tz_localize(None).to_period("s")),
        plain.set_axis(pd.Index(np.arange(ROWS) * 10.0)),
        plain.assign(when=times.astype(str), y=pd.array(Y, "Float64")),
        plain.assign(t=np.arange(ROWS) * 10).melt("t"),
        pd.read_csv(io.StringIO(LAYOUTS["tags"]), sep="|").astype({"Tag": "category"}),
    ):
        before = frame.copy()
        assert_is_the_record(un.read_log(frame))
        pd.testing.assert_frame_equal(frame, before)
        assert not frame.attrs
    assert un.read_log(pd.DataFrame({0: [True, False], 1: [2, 3]})).table[0].tolist() == [1, 0]


def test_tags_that_are_slow_bad_or_logged_on_change():
    text = "time|tag|value|quality\n" + lines("{s}|y|{y}|Good")
    text += lines("{s}|slow|{y}|Good", range(0, ROWS, 3)) + "10|y|0|Bad\n"
    text += "0|pump|ON|Good\n72|pump|OFF|Good\n100|pump|ON|Good\n400|pump|OFF|Good\n"
    with pytest.warns(UserWarning, match=r"\['pump'\] seem to be logged only when they change"):
        table = read(text.replace(f"\n10|y|{Y[1]}|Good", "")).table
    np.testing.assert_array_equal(table.y, np.where(np.arange(ROWS) == 1, np.nan, Y))
    np.testing.assert_array_equal(table.slow, np.where(np.arange(ROWS) % 3, np.nan, Y))
    np.testing.assert_array_equal(table.pump, np.repeat([1, 0, 1, 0], [7, 3, 30, 20]))


@pytest.mark.parametrize(
    ("text", "options", "cause", "option"),
    [
        ("x;y\n7;1,234\n8;2,345\n", {}, "ambiguous", "decimal"),
        ("t|u|y\n" + PLAIN, {"time": "when"}, "no column 'when'", "time"),
        ("t|mode|y\n" + lines("{s}|auto|{y}"), {"time": "mode"}, "holds text", "time"),
        ("t|y\n" + lines("5|{y}"), {"time": "t"}, "never advances", "time"),
        ("t|mode\n" + lines("{s}|auto"), {}, "No column of numbers", "time"),
        ("t|u|y\n" + PLAIN, {"time": ["t", "u"]}, "no date", "time"),
        ("u" + "|1.5" * 50 + "\ny" + "|2.5" * 50, {}, "along its rows", None),
        ("u|y\n" + runs("{u}|{y}", "{y}|{u}", "y|u\n"), {}, "another order", None),
        ("tag|value\n" + lines("u|{u}\ny|{y}") + "u|1\n" * 5, {}, "no column tells", "time"),
        ('{"u": [1, 2], "y": [3, 4]}', {}, "JSON", None),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_an_error_has_a_cause_in_plain_words_and_names_its_option(text, options, cause, option):
    with pytest.raises(ReadError, match=cause) as raised:
        read(text, **options)
    error = pickle.loads(pickle.dumps(raised.value))
    assert cause in error.cause and "=" not in error.cause and error.option == option


PIECES = [*"012,;\n\n\n:", "t,", "1.5", "ON", "5%", "time", "2024-01-02", "10:00:00", "a:1", "inf"]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_gives_a_log_or_a_read_error(text):
    with warnings.catch_warnings(action="ignore"), suppress(ReadError):
        log = read(text)
        assert log.lengths.sum() == len(log.table) > 0 and set(log.table.dtypes) == {
            np.dtype(float)
        }
