"""Generated tables must read back exactly, and mangled ones must be read or refused, quickly."""

import gzip
import random
import resource
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hpcclust.errors import InputError
from tests.io.reading import joined, read_block, saved
from tests.ranks import ROOT, launch


@st.composite
def tables(draw):
    """A file's bytes and the numbers in it."""
    separator = draw(st.sampled_from([",", ";", "\t", "|", " ", "   ", ", "]))
    width = draw(st.integers(2, 4))
    number = st.floats(allow_nan=False, allow_infinity=False)
    rows = draw(st.lists(st.lists(number, min_size=width, max_size=width), min_size=1, max_size=12))
    cells = [[f"{value:.17e}" for value in row] for row in rows]
    names = [f"c{column}" for column in range(width)]
    if draw(st.booleans()) and separator != ", ":
        place = draw(st.integers(0, width))
        names.insert(place, "note")
        for row in cells:
            text = "w" + draw(st.text(' ,;\t|"\n#é', max_size=6))
            row.insert(place, '"' + text.replace('"', '""') + '"')
    lines = [separator.join(row) for row in [names] * draw(st.booleans()) + cells]
    for filler in draw(st.lists(st.sampled_from(["", "  ", "# a note", '# 1, "2']), max_size=3)):
        lines.insert(draw(st.integers(0, len(lines))), filler)
    end = draw(st.sampled_from(["\n", "\r\n"]))
    text = draw(st.sampled_from(["", "\ufeff"])) + end.join(lines) + end * draw(st.booleans())
    return draw(st.sampled_from([bytes, gzip.compress]))(text.encode()), rows


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(tables(), st.integers(1, 300), st.integers(1, 4))
def test_any_layout_reads_back_exactly(tmp_path, on_ranks, table, chunk_bytes, n_ranks):
    content, rows = table
    blocks = on_ranks(n_ranks, read_block, [saved(tmp_path, content)], {}, chunk_bytes)
    assert joined(blocks).tolist() == rows


SEEDS = [
    b"x,y,name\n1.5,2,a\n3,4.5,b\n5,6,c\n7,8,d\n9,1,e\n",
    b'# note\n  1.5  2 "a b"\r\n  3  4 "c\nd"\r\n  5  6 e\r\n',
    b";x;y\n0;1,5;2\n1;3;4,25\n2;?;6\n",
    b"tag\tx\n#a\t1\n#b\t2\nc\t3\n",
]
PIECES = [
    b'"',
    b'""',
    b"\n",
    b"\r",
    b"\r\n",
    b",",
    b";",
    b"\t",
    b" ",
    b"#",
    b"\0",
    b"\xff",
    b"\xc3\xa9",
    b"-",
    b"1",
]
PIECES += [b"e9", b"NA", b".", b"\xef\xbb\xbf", b"\x0c", b"sep=;\n", b"|"]


def mangled(generator):
    content = bytearray(generator.choice(SEEDS))
    for _ in range(generator.randint(1, 5)):
        place = generator.randrange(len(content) + 1)
        piece = generator.choice([b"", *PIECES]) * generator.choice([1, 1, 1, 2, 30])
        content[place : place + generator.choice([0, 0, 1, 4])] = piece
    return bytes(content)


def outcome(path, chunk_bytes):
    """Rows as the numbers and as `export` sees them, or None if the file is refused."""
    try:
        block = read_block(None, [path], {"drop_missing": True}, chunk_bytes)
    except InputError as error:
        assert path.name in str(error)
        return None
    table = block.origin.selections[0].table
    assert sum(len(cells) for (cells,) in table.cells([0])) == block.source.n_rows
    assert np.isfinite(block.points).all()
    return block.points.tolist(), block.source.n_rows


def fuzz(folder, seed, n_cases):
    generator = random.Random(seed)
    for _ in range(n_cases):
        content = mangled(generator)
        path = saved(folder, content)
        try:
            assert outcome(path, 2**20) == outcome(path, generator.randint(1, 20))
        except Exception as error:
            error.add_note(repr(content))
            raise


def floods(folder):
    """A long run of one piece, on which a careless pattern takes quadratic time."""
    for piece in (b" ", b'"', b'" ', b"1", b"#", b",", b"\n", b' "a\n'):
        for seed in SEEDS[:2]:
            for content in (piece * 200_000 + seed, seed + b"1" + piece * 200_000 + b"x\n"):
                outcome(saved(folder, content), 2**20)


@pytest.mark.parametrize("call", ["fuzz(folder, 0, 600)", "floods(folder)"])
def test_mangled_text_is_read_or_refused_within_caps(tmp_path, call):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (120,) * 2)

    code = f"import pathlib, sys; from {__name__} import *; folder = pathlib.Path(sys.argv[1]); {call}"
    run = launch(None, sys.executable, "-c", code, tmp_path, cwd=ROOT, preexec_fn=cap)
    assert run.returncode == 0, run.stderr
