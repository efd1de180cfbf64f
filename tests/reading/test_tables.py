"""CSV, TSV and Parquet."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reading.helpers import (
    as_parquet,
    as_table,
    read,
    reusing_the_folder,
    saved,
    texts_of,
)
from tokenizer_core.corpus.reading import read_documents
from tokenizer_core.reading.records import tables

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")


@reusing_the_folder
@given(
    st.lists(st.text('a水 \n",;\t', max_size=8), max_size=8),
    st.sampled_from([("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")]),
    st.sampled_from([("text",), ("id", "text")]),
    st.integers(10, 40),
)
def test_tables_give_back_what_the_csv_module_wrote(tmp_path, texts, kind, header, block):
    path = saved(tmp_path, kind[0], as_table(texts, header, delimiter=kind[1]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "BLOCK_BYTES", block)
        rows, empty, _ = read(path, quotes="csv")
    expected = [(row, text) for row, text in enumerate(texts, 1) if text]
    assert [(row, text) for _, row, _, text in rows] == expected
    assert empty == texts.count("")


def test_speech_across_tsv_rows_is_not_one_value(tmp_path):
    path = saved(tmp_path, "a.tsv", 'id\ttext\n1\t"Wait.\n2\tI am coming."\n')
    assert texts_of(path) == ['"Wait.', 'I am coming."']
    assert texts_of(path, quotes="csv") == ["Wait.\n2\tI am coming."]


def test_a_table_typed_by_hand(tmp_path):
    path = saved(tmp_path, "a.csv", 'id, text\n1, plain\n  \n2, "a, b"\n3,close')
    assert texts_of(path) == ["plain", "a, b", "close"]


def test_a_long_text_repeated_in_parquet_comes_in_bounded_batches(tmp_path):
    column = pa.DictionaryArray.from_arrays([0] * 200, ["a" * 2**20])
    path = saved(tmp_path, "a.parquet", as_parquet(column, store_schema=False))
    sizes = [batch.texts.nbytes >> 20 for batch in read_documents([path])]
    assert sum(sizes) == 200 and max(sizes) < 100


def test_a_quote_inside_a_csv_value_is_text(tmp_path):
    path = saved(tmp_path, "a.csv", 'id,text\n1,a 5" disk\n2,"two\nlines"\n')
    assert texts_of(path) == ['a 5" disk', "two\nlines"]
