import gzip
import re

import numpy as np
import pandas as pd
import pytest

from hpcclust.errors import InputError
from hpcclust.limits import LONGEST_LINE
from tests.io.reading import joined, read, read_block, saved

POINTS = [[1.5, -2.25], [30.0, 4.5], [-0.125, 6000.0]]
ROWS = "1.5,-2.25\n30,4.5\n-0.125,6e3\n"
CLEAN = "x,y\n" + ROWS


def with_first(*cells, separator=","):
    lines = CLEAN.replace(",", separator).splitlines()
    return "".join(f"{cell}{separator}{line}\n" for cell, line in zip(cells, lines, strict=True))


SAME = {
    "header": CLEAN,
    "no header": ROWS,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": "     x      y\n   1.5  -2.25  \n    30 \t  4.5\n-0.125    6e3\n",
    "aligned by tabs": "1.5\t\t-2.25\n30\t\t4.5\n-0.125\t6e3\n",
    "spaces after commas": CLEAN.replace(",", " ,  "),
    "mark and no header": "\ufeff" + ROWS,
    "joined files with marks": "".join(f"\ufeff{row}\n" for row in ROWS.split()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line feed": CLEAN.strip(),
    "comments": '# a 5" disk, really\n\nx,y\n1.5,-2.25\n  # 1,2\n \t\n#3,4\n30,4.5\n\n-0.125,6e3\n# end',
    "long preamble": "# a line\n" * 20_000 + CLEAN,
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted separators": with_first("name", '"a, b"', '"1,2;3"', '"say ""c"", d"'),
    "quoted spaces": with_first("name", '"a  b"', '"1 2 c"', "d", separator="   "),
    "quoted line breaks": with_first('"full\nname"', '"a\n1,2,3\nb"', '"\n# c"', "d"),
    "inch marks": with_first("name", '5" disk', "b", "c"),
    "numbers in names": with_first("name", "lane 1", "lane 2", "lane 3", separator="\t"),
    "colours": with_first("colour", "#ff0000", "#00ff00", "#0000ff"),
    "some hash tags": with_first("tag", "a", "#b", "c") + "# the end, at, last\n",
    "dates": with_first("day", "16.12.2006", "17/12/2006", "2006-12-18 10:00"),
    "ids": with_first("ID", "007", "008", "011"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": "x,y\n" + ROWS.replace("\n", ",\n"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and no header": ROWS.replace(",", ";").replace(".", ","),
    "decimal commas between spaces": ROWS.replace(",", " ").replace(".", ","),
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "pandas index": pd.DataFrame(POINTS, columns=["x", "y"], index=[7, 3, 9]).to_csv(),
    "pandas index and no names": pd.DataFrame(POINTS).to_csv(),
    "R row names": '"x" "y"\n"1" 1.5 -2.25\n"2" 30 4.5\n"3" -0.125 6e3\n',
}


@pytest.mark.parametrize("form", SAME)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_files_as_they_are_saved_give_the_clean_points(tmp_path, form, pack):
    assert read(saved(tmp_path, pack(SAME[form].encode()))).points.tolist() == POINTS


FRACTIONS = "".join(f"{row}.5,{row}.25,0.75\n" for row in range(20, 10, -1))
SETTLED = [
    ("Readings of May\n" + CLEAN, "line 2.*--skip-lines 1", {"skip_lines": 1}),
    ("Readings,\n,\n" + CLEAN, "line 3.*--skip-lines 2", {"skip_lines": 2}),
    ("Readings,\n" + ROWS, "line 1.*--skip-lines 1", {"skip_lines": 1}),
    ("3\n" + ROWS, "line 1 has 1 cell, .*--skip-lines 1", {"skip_lines": 1}),
    ("x,2020\n" + ROWS, "line 1.*'x'.*--header yes", {"header": True}),
    (with_first("é", "a", "b", "c").encode("cp1252"), "line 1.*--encoding", {"encoding": "cp1252"}),
    (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
]


@pytest.mark.parametrize(("content", "message", "options"), SETTLED)
def test_an_unclear_file_names_the_option_that_settles_it(tmp_path, content, message, options):
    path = saved(tmp_path, content)
    with pytest.raises(InputError, match=message):
        read(path)
    assert read(path, **options).points.tolist() == POINTS


def test_a_comma_before_three_digits_is_not_guessed(tmp_path):
    path = saved(tmp_path, "x;y\n1,250;2\n3,500;4\n")
    with pytest.raises(InputError, match=r"line 2, column x: '1,250'.*--decimal"):
        read(path)
    assert read(path, decimal=",").points.tolist() == [[1.25, 2], [3.5, 4]]


@pytest.mark.parametrize("first", ["0,1,2", "2019,2020,2021"])
def test_numbers_that_may_be_names_are_not_guessed(tmp_path, first):
    path = saved(tmp_path, f"{first}\n{FRACTIONS}")
    with pytest.raises(InputError, match="--header yes or --header no"):
        read(path)
    assert [len(read(path, header=header).points) for header in (True, False)] == [10, 11]


BAD = [
    (CLEAN + "7,oops\n", "line 5, column y: 'oops' is not a number"),
    ("1,2\n3,oops\n", "line 2, column 1: 'oops' is not a number"),
    ("oops,2\n" + ROWS, "line 1, column 0: 'oops' is not a number"),
    ("1.2.3\n4.5\n6.5\n", "line 1, column 0: '1.2.3' is not a number"),
    (CLEAN + "#DIV/0!,2\n", "line 5, column x: '#DIV/0!' is not a number"),
    ("x,y\n1,$5\n2,$6\n", r"line 2, column y: '\$5' is not a number"),
    ("[1, 2, 3]\n[4, 5, 6]\n", r"line 1, column 0: '\[1' is not a number"),
    (CLEAN + CLEAN, "line 5, column x: 'x' is not a number"),
    (CLEAN + "\n# note\n7\n", "line 7 has 1 cell, not 2"),
    (CLEAN + "7,8,9\n", "line 5 has 3 cells, not 2"),
    ("?,1\n" + ROWS, r"line 1, column 0: the value is missing \('\?'\).*--drop-missing"),
    (CLEAN + "#N/A,2\n", "line 5, column x: the value is missing"),
    (CLEAN + "7,1e999\n", "line 5, column y: '1e999' is infinite"),
    ('x,y,name\n1,2,a\n3,4,"b\n5,6,c\n', "line 3: a quotation"),
    ('x,y,name\n1,2,a\n3,4,"b\n5,6,"c\n7,8,d\n', "line 3: a quotation"),
    ('x,a,b\n1,c,d\n2,5" disk,"e\n3,f,g\n', "line 3: a quotation"),
    ("", "is empty"),
    ("\n# nothing\n", "has no rows"),
    ("x,y\n", "no rows below its header"),
    ("a,b\nc,d\n", "no column of numbers"),
    (gzip.compress(CLEAN.encode())[:-9], "cut short"),
    (b"PK\x03\x04 and so on", "zip archive"),
]


@pytest.mark.parametrize(("content", "message"), BAD)
def test_bad_text_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read(saved(tmp_path, content))


def test_a_line_past_the_limit_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 5: the line is longer than the limit of 16 MiB"):
        read(saved(tmp_path, CLEAN + "1" * (LONGEST_LINE + 1)))


def test_long_cells_and_wide_rows_below_the_limits_are_read(tmp_path):
    rows = "name,x\n" + "a,1\n" * 600
    assert read(saved(tmp_path, f"{rows}{'b' * 2**21},2\n")).points[-2:].tolist() == [[1], [2]]
    wide = np.random.default_rng(0).random((5, 20_000))
    np.savetxt(tmp_path / "wide.txt", wide)
    np.testing.assert_array_equal(read(tmp_path / "wide.txt").points, wide)


def test_missing_values_are_dropped_and_the_rest_lines_up(tmp_path):
    path = saved(tmp_path, "Day;x;y\r\na;1;2\r\nb;?;?\r\nc;3; NA \r\n;;\r\ne;5;6\r\n")
    block = read(path, drop_missing=True)
    assert block.points.tolist() == [[1, 2], [5, 6]]
    assert block.expand(np.array([0, 1]), -2).tolist() == [0, -2, -2, -2, 1]
    assert block.source.left_out == {"Day": "not numbers"}


def test_numpy_keeps_its_header_in_a_comment(tmp_path):
    np.savetxt(tmp_path / "t.txt", POINTS, header="made by me today\nx Y")
    assert read(tmp_path / "t.txt", columns=("y", "X")).points.tolist() == [row[::-1] for row in POINTS]


@pytest.mark.parametrize("n_ranks", [2, 3, 8])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", ["a", '"a, b"', '"a\n7,8,b\n9,10,c"'])
def test_ranks_share_text_evenly(tmp_path, on_ranks, n_ranks, pack, name):
    points = np.random.default_rng(0).normal(size=(700, 2))
    # The odd name comes late, where the first rows give no warning of it.
    rows = [f"{x},{y},{name if row > 600 else 'z'}\n" for row, (x, y) in enumerate(points)]
    path = saved(tmp_path, pack(("x,y,name\n" + "".join(rows)).encode()))
    blocks = on_ranks(n_ranks, read_block, [path], {}, 4000)
    np.testing.assert_array_equal(joined(blocks), points)
    assert {block.source.checksum for block in blocks} == {read(path).source.checksum}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("last", "message"), [("1,nan", ", column y: .*missing"), ("1,z", ", column y"), ("1", " has")]
)
def test_a_fault_on_the_last_rank_names_its_line(tmp_path, on_ranks, pack, last, message):
    path = saved(tmp_path, pack(("x,y\r\n" + "1.5,2\r\n\r\n" * 500 + last).encode()))
    with pytest.raises(InputError, match=f"line 1002{message}"):
        on_ranks(3, read_block, [path], {}, 1000)
