import io
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import urysohn_nb as un
from urysohn_nb import tables

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "x,y\n0.5,1200.25\n-1.5,2\n3,0.004\n"
VALUES = [[0.5, 1200.25], [-1.5, 2], [3, 0.004]]
ROWS = CLEAN.removeprefix("x,y\n")
NAN = np.nan


def read(text, **options):
    return un.read_table(text.encode(), **options)


def assert_holds(table, names, values):
    assert list(table) == names
    np.testing.assert_array_equal(table.to_numpy(), values)


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "blanks": "  x     y\n 0.5 1200.25\n-1.5   2 \n 3  4e-3",
    "spaced": CLEAN.replace(",", ", "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "decimal commas and blanks": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": 'x,y\n"0,5","1200,25"\n"-1,5",2\n3,"0,004"\n',
    "a decimal mark for each column": "x;y\n0.5;1200,25\n-1.5;2\n3;0,004\n",
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "thousands points": "x;y\n0,5;1.200,25\n-1,5;2\n3;0,004\n",
    "thousands spaces": "x;y\n0,5;1\xa0200,25\n-1,5;2\n3;0,004\n",
    "minus sign": CLEAN.replace("-", "−"),
    "full-width digits": CLEAN.replace("12", "１２"),
    "Fortran": CLEAN.replace("0.004", "4.0D-03"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR LF": CLEAN.replace("\n", "\r\n"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "one trailing separator": CLEAN.replace(",2\n", ",2,\n"),
    "empty rows around": f"\n\nx,y\n\n{ROWS},\n\n",
    "title": f"Run 5; rig 2, by Ann\n\n{CLEAN}",
    "padded title": f"Run 5,\n2024-03-05,\n,\n{CLEAN}",
    "title with a lone quote": f'"5 inch pipe\n{CLEAN}',
    "settings": f"Operator,Ann\nRate,100\nDate,2024-03-05\n{CLEAN}",
    "words above the header": f"Operator,Ann\n{CLEAN}",
    "comments": f"# 1,2\n% 3,4\nx,y\n// a,b\n{ROWS}# end",
    "comment inside": CLEAN.replace("\n3,", "\n# pump off, 12:00, valve 2\n3,"),
    "commented header": f"# by savetxt\n# {CLEAN}",
    "ruled header": f"x,y\n-------\n{ROWS}",
    "announced separator": "sep=:\n" + CLEAN.replace(",", ":"),
    "units": f"x,y\nV,m/s\n{ROWS}",
    "units in brackets": f"x,y\n[furlong],(gill)\n{ROWS}",
    "one known unit": f"x,y\nV,furlong\n{ROWS}",
    "no units": f"x,y\n-,-\n{ROWS}",
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_reads_the_same_as_a_clean_file(form):
    assert_holds(read(SAME_AS_CLEAN[form]), ["x", "y"], VALUES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("names", [["T °C", "y"], ["Größe", "Weg µm"], ["Débit", "Température"]])
def test_encodings(encoding, names):
    content = f"{','.join(names)}\n{ROWS * 200}".encode(encoding)
    assert_holds(un.read_table(content), names, VALUES * 200)


def test_a_letter_far_down_the_file_counts_for_its_encoding():
    assert read("x,note\n" + "1.5,running\n" * 20_000 + "2.5,arrêt").note.iloc[-1] == "arrêt"


@pytest.mark.parametrize("title", ["", "Dryer test\n", "# made by hand\n", "1000\n"])
def test_no_header_loses_no_row(title):
    assert_holds(read(title + ROWS), ["column_1", "column_2"], VALUES)
    assert_holds(read(f"{title},7.5\n{ROWS}"), ["column_1", "column_2"], [[NAN, 7.5], *VALUES])


@pytest.mark.parametrize(
    ("text", "names", "values"),
    [
        ("x,y\n,1.5\n2,\nn/a,#N/A\n#DIV/0!,4", "x y", [[NAN, 1.5], [2, NAN], [NAN, NAN], [NAN, 4]]),
        ("x,y\nNaN,NaN\n1,2\n", "x y", [[NAN, NAN], [1, 2]]),
        ("x\ty\n\t1\n2\t\n3\t4\n", "x y", [[NAN, 1], [2, NAN], [3, 4]]),
        ("x,y\n1,2\n3,4\n", "x y", [[1, 2], [3, 4]]),
        ("y\n1.5\n\n2.5\n", "y", [[1.5], [NAN], [2.5]]),
        ("y\n1,5\n2\n3\n-2,25\n", "y", [[1.5], [2], [3], [-2.25]]),
        ("x;y\n1,234;0,5\n2,345;7\n", "x y", [[1.234, 0.5], [2.345, 7]]),
        ("x;y\n1.234;0,5\n2.345;7\n", "x y", [[1234, 0.5], [2345, 7]]),
        ("x;y\n1.234;5\n2.345;7\n", "x y", [[1.234, 5], [2.345, 7]]),
        ("x,x,x_2\n1,2,3\n", "x x_2 x_2_2", [[1, 2, 3]]),
        (",y\n0,1.5\n1,2.5\n", "column_1 y", [[0, 1.5], [1, 2.5]]),
        ("Rig A, run 2\nt,1,2\n0,5,6\n1,7,8\n", "t 1 2", [[0, 5, 6], [1, 7, 8]]),
        ("t,V,A\n0,5,6\n1,7,8\n", "t V A", [[0, 5, 6], [1, 7, 8]]),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n"3" 9 1', "column_1 x y", [[1, 5, 6], [2, 7, 8], [3, 9, 1]]),
    ],
)
def test_values(text, names, values):
    assert_holds(read(text), names.split(), values)


def test_names_with_blanks():
    assert list(read('t [s]  "flow rate" y\n0 1 2\n')) == ["t [s]", "flow rate", "y"]
    assert list(read("flow rate    tank level\n0.5    1\n")) == ["flow rate", "tank level"]
    assert list(read("tank level\n0.5\n1\n")) == ["tank level"]


def test_what_is_not_a_reading_is_kept_in_attrs():
    with pytest.warns(UserWarning, match="last 1 row.*Total"):
        table = read(f"Rig 2,\n# new pump\nx,y\n[V],°C\n{ROWS}# done\nTotal,1202\n")
    assert_holds(table, ["x", "y"], VALUES)
    assert table.attrs["units"] == {"x": "V", "y": "°C"}
    assert table.attrs["skipped"] == ["Rig 2", "# new pump", "# done", "Total 1202"]


@pytest.mark.parametrize(
    ("text", "warning", "values"),
    [
        ("x,y\n1,2\n\n,\n3,4\n", "2 empty row.*line 3", [[1, 2], [3, 4]]),
        ("x,y\n1,ERR\n3,4\n5,6\n", "'y' has 1 .*'ERR' on line 2", [[1, NAN], [3, 4], [5, 6]]),
        ("x,y\nERR,2\n3,4\n5,6\n", "'x' has 1 .*'ERR' on line 2", [[NAN, 2], [3, 4], [5, 6]]),
        ("x,y\n1,2\nx,y\n3,4\n5,6\n", "on line 3", [[1, 2], [NAN, NAN], [3, 4], [5, 6]]),
        ("x,y\n1.5,2\n2.5,3\n3.", "Line 4.*cut short", [[1.5, 2], [2.5, 3], [3, NAN]]),
    ],
)
def test_nothing_is_lost_in_silence(text, warning, values):
    with pytest.warns(UserWarning, match=warning):
        assert_holds(read(text), ["x", "y"], values)


def test_a_bad_first_reading_is_no_header():
    with pytest.warns(UserWarning, match="'ERR' on line 2"):
        assert_holds(read("t,x,y\nERR,1,2\n3,4,5\n"), ["t", "x", "y"], [[NAN, 1, 2], [3, 4, 5]])


def test_text_columns_stay_as_they_are():
    table = read('state,x,=1+1\n"on, hot",1.5,NA\n"off\nagain",2.5,<b>\nrun #2,3.5,ok\n')
    assert table.to_dict("list") == {
        "state": ["on, hot", "off\nagain", "run #2"],
        "x": [1.5, 2.5, 3.5],
        "=1+1": ["NA", "<b>", "ok"],
    }


def test_ambiguous_commas_name_the_argument_that_settles_them():
    text = "x;y\n7;1,234\n8;2,345\n"
    with pytest.raises(ValueError, match="'1,234' in column 'y', line 2.*decimal="):
        read(text)
    assert read(text, decimal=",").y.tolist() == [1.234, 2.345]
    assert read(text, decimal=".").y.tolist() == [1234, 2345]
    with pytest.raises(ValueError, match='sep=",".*decimal=","'):
        read("1,5\n2,25\n")
    assert read("1,5\n2,25\n", sep=",").to_numpy().tolist() == [[1, 5], [2, 25]]
    assert read("1,5\n2,25\n", decimal=",").to_numpy().tolist() == [[1.5], [2.25]]


def test_overrides():
    assert_holds(read(CLEAN.replace(",", "~"), sep="~"), ["x", "y"], VALUES)
    assert list(un.read_table(f"ток,y\n{ROWS}".encode("koi8-r"), encoding="koi8-r")) == ["ток", "y"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "no row of numbers"),
        (b"x,y\n", {}, "no row of numbers"),
        (bytes(range(256)), {}, "neither text"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), {}, "neither text[^=]*$"),
        (b"x,y\n1.5,2\n" + b"\0" * 40, {"encoding": "ascii"}, "line 3 has zero bytes"),
        (CLEAN.encode("utf-16")[:-1], {}, "damaged"),
        (b"x,y\n1,2\n3,4,5\n6,7\n8,9\n1,2\n", {}, "line 3 has 3 cells"),
        (b"x,y\n" + b"1.5,2\n" * 2000 + b"1,2,3,4,5\n", {}, "line 2002"),
        (b"x,y\n1,5,2,5\n3,5,4,5\n", {}, "line 2 has 4 cells"),
        (b'x,y\n1.5,"2\n3,4\n5,6\n', {}, "quotation mark"),
        (b'x,y\n1.5,"2\n3,4"\n5,6\n7,8\n', {}, "quotation mark on line 2"),
        (b"x y\n1 2\n3\n4 5\n6 7\n", {}, "line 3 has fewer than 2 cells"),
        (CLEAN.encode(), {"encoding": "latin-99"}, "encoding="),
        (CLEAN.encode(), {"sep": ";;"}, "one character"),
        (CLEAN.encode(), {"decimal": ";"}, "decimal must be"),
        (42, {}, "path must be"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals(content, options, message):
    with pytest.raises(ValueError, match=message):
        un.read_table(content, **options)


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%f",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M:%S,%f",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%m/%d/%y %I:%M:%S %p",
        "%y/%m/%d %H:%M:%S",
        "%d-%b-%Y %H:%M:%S",
        "%Y-%m-%d_%H%M%S",
        "%Y-%m-%d %H-%M-%S",
        "%d.%m.%y %Hh%M",
        "%B %d, %Y, %I:%M %p",
    ],
)
def test_time_stamps(layout):
    times = pd.date_range("2024-03-11 09:30", periods=6, freq="13h")
    table = read("time;y\n" + "".join(f"{time:{layout}};1,5\n" for time in times))
    assert table.time.tolist() == times.tolist()


def test_time_stamps_across_a_change_of_clocks_and_without_a_date():
    zoned = read("t,y\n2024-03-31T01:59:00+01:00,1\n2024-03-31T03:00:00+02:00,2\n")
    assert zoned.t.diff().iloc[1] == pd.Timedelta(minutes=1)
    zoned = read("t,y\n2024-03-31 09:00:00-03,1\nn/a,2\n2024-03-31 17:30:00 +05:30,3\n")
    assert zoned.t.dropna().tolist() == [pd.Timestamp("2024-03-31 12:00Z")] * 2
    clock = read("t,y\n10:00:00.5,1\n10:00:01.0,2\n")
    assert clock.t.dt.total_seconds().tolist() == [36000.5, 36001]


def test_a_time_stamp_is_one_cell_of_blank_separated_text():
    table = read("time y\n2024-03-05 10:00:00 1.5\n2024-03-05 10:00:01 2.5\n")
    assert table.time.tolist() == pd.date_range("2024-03-05 10:00", periods=2, freq="s").tolist()
    assert table.y.tolist() == [1.5, 2.5]
    assert list(read("day time y\n2024-03-05 10:00:00 1.5\n")) == ["day", "time", "y"]


def test_ambiguous_dates():
    text = "t,y\n01/02/2024,1\n02/02/2024,2\n"
    with pytest.warns(UserWarning, match="01 February 2024 to 02 February.*dayfirst="):
        read(text)
    assert read(text, dayfirst=False).t.dt.month.tolist() == [1, 2]
    assert read(text, dayfirst=True).t.dt.month.tolist() == [2, 2]


def test_sources(tmp_path, monkeypatch):
    path = tmp_path / "log.xls"  # as loggers name their text files
    path.write_text(CLEAN)
    upload = {"name": "log.csv", "content": memoryview(CLEAN.encode())}
    for source in (path, str(path), io.BytesIO(CLEAN.encode()), io.StringIO(CLEAN), upload):
        assert_holds(un.read_table(source), ["x", "y"], VALUES)
    with pytest.raises(ValueError, match="Cannot read empty.csv"):
        un.read_table({"name": "empty.csv", "content": b""})
    monkeypatch.setattr(tables, "MAX_UPLOAD_BYTES", 10)
    with pytest.raises(ValueError, match="limit is 10: give the file's path"):
        un.read_table(upload)


@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 3), min_size=1, max_size=20),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), (" ", ".")]),
)
def test_reads_what_pandas_writes(rows, dialect):
    written = pd.DataFrame([(0.5, 0.5, 0.5), *rows], columns=["t", "x", "y"])
    text = written.to_csv(index=False, sep=dialect[0], decimal=dialect[1])
    pd.testing.assert_frame_equal(read(text), written, rtol=1e-12)


@given(st.lists(st.sampled_from([*'0123,;.\t \n\n"#-:ex', "1.5", "2024-01-02"])).map("".join))
def test_any_text_gives_a_table_or_a_value_error(text):
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        assert 0 < len(read(text)) <= text.count("\n") + 1


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("gas-furnace.csv", (296, 2)),
        ("dryer.dat", (1000, 2)),
        ("steamgen.dat", (9600, 9)),
        ("SNLS80mV.csv", (131072, 2)),
    ],
)
def test_files_as_people_pass_them_around(measured_data, name, shape):
    path = measured_data / "other" / name
    if not path.exists():
        pytest.skip(f"{name} is not among the measured data")
    options = {"delimiter": ",", "skiprows": 1, "usecols": (0, 1)} if ".csv" in name else {}
    table = un.read_table(path)
    assert table.shape == shape
    np.testing.assert_allclose(table, np.loadtxt(path, **options), rtol=1e-12)
