import numpy as np
import pytest

from hwflow.data.table import read_table
from hwflow.errors import InputError

VALUES = [[1.5, -2], [0.001, 1200.25]]


@pytest.fixture
def table(tmp_path):
    def write(text, *headings):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, headings)

    return write


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\n1e-3,1200.25",
        "\ufeffa,b\r\n1.5,-2\r\n0.001,1200.25\r\n\r\n",
        "a,b\r1.5,-2\r0.001,1200.25\r",
        "sep=;\na;b\n1,5;-2\n0,001;1200,25\n;\n",
        "a\tb\n1,5\t−2\n0,001\t1200,25\n",
        '"a", "b",\n"1,5", "-2",\n\n"0,001", "1200,25",\n',
        "My weights,\n,\na,b\n1.5,-2\n0.001,1200.25\n",
        ",0,1\n0,1.5,-2\n1,0.001,1200.25\n",
        ",a,b\nfirst,1.5,-2\nsecond,0.001,1200.25\n",
        ",,\n,1.5,-2\n,0.001,1200.25\n",
        "# saved by numpy, today\n  1.5e0   -2.0e0\n  1.0e-3  1.20025e3\n",
    ],
)
def test_one_table_however_it_was_saved(table, text):
    read = table(text)
    assert read.numbers(range(read.width)).tolist() == VALUES


@pytest.mark.parametrize("text", ["1+2j,-0.5j,3", "(1+2j) (0+-0.5j) (3+0j)", "1 + 2i;-0,5i;3"])
def test_complex_numbers_as_python_numpy_and_matlab_write_them(table, text):
    assert table(text).numbers(range(3), complex).tolist() == [[1 + 2j, -0.5j, 3]]


def test_known_headings_find_the_header_below_export_details(table):
    read = table("Exported,Monday\nBy,the prober\n Name ,Error (rad)\nL0C1W2,0.5\n", "name")
    assert read.texts(read.column("name")) == ["L0C1W2"]
    assert np.array_equal(read.numbers([read.column("error_rad")]), [[0.5]])
    with pytest.raises(InputError, match=r"Did you mean 'Error \(rad\)'"):
        read.column("Eror (rad)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("0,1\n0.5,2.0\n", "could number the columns"),
        ("a,b\n1,n/a\n", "line 2, column 'b': 'n/a'"),
        ("n/a,2\n3,4\n", "line 1, column 1"),
        (",2\n3,4\n", "line 1, column 1"),
        ("1,2\n3,nan\n", "line 2, column 2"),
        ("1,2\n3\n5,6\n", "line 2, column 2"),
        ("a,b\n1,2\n3,4,5\n", "line 3 has 3 values"),
        ("1,2\n(0.5),4\n", r"'\(0.5\)' is not"),
        ("1\t2\n1,200\t4\n", "decimals or thousands"),
        ("1.5;2\n1,5;4\n", "decimals or thousands"),
        ("a,b\n1,2\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_its_place(table, text, message):
    with pytest.raises(InputError, match=message):
        read = table(text)
        read.numbers(range(read.width), complex)
