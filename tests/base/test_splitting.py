from hypothesis import given, settings
from hypothesis import strategies as st

from skysieve.base.tables.splitting import split_any, split_regular

CELLS = st.sampled_from(["", "1", " é ", '"a,b"', '""', '"a""b"', 'a"b', '"a"b', '"', ' "a,b"', '"a\nb"', "\\", "\t"])
LINES = st.lists(CELLS, min_size=2, max_size=2).map(",".join) | st.sampled_from(["", "1", " "])


def filled_rows(columns):
    rows = zip(*([cell.strip() for cell in column.to_pylist()] for column in columns), strict=True)
    return [(number, row) for number, row in enumerate(rows) if any(row)]


@settings(max_examples=400)
@given(st.lists(LINES, max_size=3), st.sampled_from(["", "\n"]))
def test_the_fast_way_gives_the_same_cells_or_none(lines, end):
    text = "\n" + "\n".join(lines) + end
    if fast := split_regular(text, ",", 2):
        assert filled_rows(fast) == filled_rows(split_any(text, ",", 2))


def test_what_programs_write_goes_the_fast_way():
    assert filled_rows(split_regular('\n"a, b",1\n\nc,\n', ",", 2)) == [(1, ("a, b", "1")), (3, ("c", ""))]
