import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from isingbench.errors import InputError
from isingbench.problems.files import read_table, write_csv

shared_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def table(tmp_path):
    def read_text(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return read_table(tmp_path / "t.csv", ["x", "y"], **options)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,2\n-0.25,3\n",
        "\ufeffX , Y\r\n1.5 , 2\r\n-0.25 , 3",
        "sep=;\nx;y\n1,500;2\n;\n-0,25;3\n",
        "x;y\n1.5;2\n−0.25;3\n",
        "Sample 4, cut\n\ny\tx (nm)\t\n2\t1,5\t\n3\t-2,5E-01\t\n",
        '"x","y"\n"1,5","2"\n# moved\n"-0,25","3"\n',
        "# x y\n 1.5   2\n-0.25\t3\n",
        "# x and y, in nm\n,x,y,name\n0,1.5,2\n1,-0.25,3,b\n",
    ],
)
def test_tables_as_people_save_them_read_the_same(table, text):
    assert table(text).numbers("x").tolist() == [1.5, -0.25]
    assert table(text).numbers("y").tolist() == [2, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n\nnan,3\n", "line 4: x is 'nan'"),
        ("x,y\n,2\n", "line 2: x is empty"),
        ("x,y\n1,5,2\n", "line 2: 3 cells under 2 names"),
        ('x,y\n"1,234",2\n', "line 2: .* may group thousands"),
        ("x;y\n1.234;2,5\n", "line 2: .* among decimal commas"),
        ("x,y,X\n1,2,3\n", "line 1: the header has 2 columns called x"),
        ("a,b\n1,2\n", "no header with the columns x,y"),
        ("x,y\n1,2\n1,2\n1,2\n", "limit of 2 rows"),
    ],
)
def test_a_fault_is_named_with_its_line(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text, max_rows=2).numbers("x")


def test_text_never_becomes_a_formula_and_numbers_stay_numbers():
    stream = io.StringIO()
    write_csv(stream, {"=a": ["=1+1", " @x", "a\r=b", None], "b": np.array([-1, np.nan, 1e-7, 0])})
    assert stream.getvalue() == "'=a,b\n'=1+1,-1.0\n' @x,\n\"a\n=b\",1e-07\n,0.0\n"


@shared_folder
@given(
    st.lists(
        st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.text('ab,;"=-#é\n')),
        min_size=1,
        max_size=5,
    )
)
def test_what_is_written_is_read_back(tmp_path, rows):
    numbers, texts = [number for number, _ in rows], [text.strip() for _, text in rows]
    write_csv(tmp_path / "t.csv", {"x": numbers, "y": texts})
    back = read_table(tmp_path / "t.csv", ["x", "y"])
    assert (back.numbers("x").tolist(), back.texts("y")) == (numbers, texts)


@settings(shared_folder, max_examples=200)
@given(st.sampled_from(["x,y\n", "x;y\n", "x y\n", ""]), st.text('xy1e,;. "#(\t\n\r', max_size=20))
def test_any_text_is_read_or_refused_in_one_line(table, header, body):
    try:
        assert np.isfinite(table(header + body).numbers("y")).all()
    except InputError as error:
        assert "\n" not in str(error)
