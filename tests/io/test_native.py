"""The native helpers of input, against plain definitions and on hostile bytes."""

import lcaccel
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lcaccel import InputError
from lcaccel.io.files import reading
from lcaccel.io.tables import labels
from lcaccel.native import core

DECIMALS = st.from_regex(r"-?[0-9]{1,8}(\.[0-9]{0,7})?", fullmatch=True)


def parse(folder, content):
    (folder / "f").write_bytes(content)
    columns, offsets, widths = core.read_number_files([bytes(folder / "f")], 10, 1)
    return columns[:, : offsets[1]].T.tolist(), widths[0]


@given(
    st.lists(st.lists(DECIMALS, min_size=5, max_size=5), min_size=1, max_size=9),
    st.sampled_from([" ", "   "]),
    st.sampled_from(["\n", "\r\n", " \n\n ", "\r"]),
)
def test_plain_numbers_are_correctly_rounded(tmp_path_factory, rows, blank, end):
    content = end.join(blank.join(row) for row in rows).encode()
    expected = [[float(cell) for cell in row[:3]] for row in rows]
    assert parse(tmp_path_factory.getbasetemp(), content) == (expected, 5)


@given(
    st.lists(st.sampled_from([b"1", b"2.5", b"-", b".", b" ", b" ", b"\n", b"\0", b"e", b"\xff"]))
)
def test_any_bytes_are_declined_or_read_as_python_would(tmp_path_factory, parts):
    content = b"1 2 3\n4 5 " + b"".join(parts)
    rows, width = parse(tmp_path_factory.getbasetemp(), content)
    lines = [line.split() for line in content.splitlines() if line.strip()]
    assert rows == ([list(map(float, line)) for line in lines] if width else [])


@pytest.mark.parametrize("cell", ["1.25e1", "12.50000000000000001", "+12.5", "\t12.5"])
def test_what_is_declined_goes_to_the_general_reader(tmp_path, cell):
    assert parse(tmp_path, f"1 {cell} 0.5\n".encode()) == ([], 0)
    assert lcaccel.read(tmp_path / "f").value.tolist() == [12.5]


def test_files_keep_their_order_when_the_rows_run_out(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_PIECE_ROWS", 50)
    counts = [30_000 if i in (3, 4) else i % 7 + 1 for i in range(200)]
    for i, count in enumerate(counts):
        (tmp_path / f"{i:03}.dat").write_text(
            "#\n" * (i == 9) + "".join(f"{i} 9 0.{k + 1:05}\n" for k in range(count))
        )
    curves = lcaccel.read(tmp_path)
    assert np.diff(curves.offsets).tolist() == counts
    np.testing.assert_array_equal(curves.time, np.repeat(np.arange(200), counts))


@pytest.mark.parametrize("convert", [np.array, pa.array, lambda w: pa.array(w, pa.string_view())])
@pytest.mark.parametrize("different", [3, 20_000])
def test_labels_over_several_blocks(convert, different):
    rng = np.random.default_rng(0)
    names = np.array([f"{'long name ' * (i % 3)}{i}" for i in range(different)])
    words = np.repeat(rng.choice(names, 20_000), rng.integers(1, 15, 20_000))
    column = convert(words.tolist())
    codes, found = labels.words(column, "band")
    assert found == sorted(set(words.tolist()))
    np.testing.assert_array_equal(np.array(found)[codes], words)
    starts, _ = labels.run_starts(column)
    np.testing.assert_array_equal(
        np.repeat(words[starts], np.diff(starts, append=len(words))), words
    )


def test_too_many_bands_are_refused():
    with pytest.raises(InputError, match="band has 70000 different values"):
        labels.words(np.arange(70_000), "band")


@pytest.mark.parametrize("edges", [[0, 9], [-1, 2], [3, 1, 4], [], [0, -5]])
def test_edges_outside_the_bytes_are_refused(edges):
    with pytest.raises(ValueError, match="edges must"):
        core.label_runs(np.zeros(4, np.uint8), np.array(edges, np.int32))


def test_codes_must_fit_their_labels():
    with pytest.raises(ValueError, match="a code for each label"):
        core.label_codes(np.zeros((4, 1), np.uint8), None, np.zeros(3, np.uint16))
    with pytest.raises(ValueError, match="a code has no row"):
        core.recode(np.array([1], np.uint16), np.array([0]), np.array([0], np.uint16))


@pytest.mark.parametrize("different", [1, 50, 30_000])
def test_keys_are_coded_and_ordered_as_a_dict_would(different):
    keys = np.random.default_rng(0).integers(-different, different, 50_000) << 40
    codes, first = core.code_keys(keys)
    assert keys[first].tolist() == list(dict.fromkeys(keys.tolist()))
    np.testing.assert_array_equal(keys[first][codes], keys)
    order, edges = core.code_order(codes, len(first))
    np.testing.assert_array_equal(order, np.argsort(codes, kind="stable"))
    np.testing.assert_array_equal(np.diff(edges), np.bincount(codes))
    for wrong in (-1, 2):
        with pytest.raises(ValueError, match="out of range"):
            core.code_order(np.array([0, wrong]), 2)


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), max_size=40), st.booleans())
def test_one_of_each_copy_is_usable(rows, by_band):
    rows = sorted(rows, key=lambda row: -row[0]) if by_band else rows
    band, time, value = np.array(rows, float).reshape(-1, 3).T
    usable = lcaccel.LightCurves(time, flux=value, band=band).usable()
    assert usable.tolist() == [rows.index(row) == i for i, row in enumerate(rows)]
