"""CSV, TSV and Parquet."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reading.helpers import (
    as_parquet,
    as_table,
    files_of,
    read,
    reusing_the_folder,
    saved,
    texts_of,
)
from tokenizer_core.corpus.reading import read_documents
from tokenizer_core.errors import TokmillError
from tokenizer_core.reading.chunks import plan_chunks, read_chunk
from tokenizer_core.reading.records import tables
from tokenizer_core.settings.reading import ReadingSettings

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


SPEECH = 'a\t"It was late, and\nb\tnobody came.\nc\tWe left."\n'


@pytest.mark.parametrize("late", [SPEECH, 'a\ta 5" disk\n'])
def test_tsv_quotes_that_turn_out_to_be_text_stop_the_run(tmp_path, monkeypatch, late):
    path = saved(tmp_path, "a.tsv", 'id\ttext\n0\t"Yes"\n' + "1\tplain\n" * 100 + late)
    small = texts_of(path)
    assert len(small) == 101 + late.count("\n")
    monkeypatch.setattr(tables, "BLOCK_BYTES", 500)
    with pytest.raises(TokmillError, match=r"a\.tsv:103: .*--quotes none"):
        read(path, on_error="skip")
    assert texts_of(path, quotes="none") == small


def test_a_broken_row_elsewhere_does_not_make_speech_one_value(tmp_path):
    path = saved(tmp_path, "a.tsv", "id\ttext\nbroken\n" + SPEECH)
    assert texts_of(path, on_error="skip") == ['"It was late, and', "nobody came.", 'We left."']


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_parquet_page_checksums_are_checked(tmp_path, use_dictionary):
    options = {"compression": "none", "write_statistics": False, "use_dictionary": use_dictionary}
    content = as_parquet(["hello world"], write_page_checksum=True, **options)
    with pytest.raises(TokmillError, match=r"a\.parquet:1: .*damaged.*checksum"):
        read(saved(tmp_path, "a.parquet", content.replace(b"hello", b"jello")))


def test_a_table_has_one_account(tmp_path):
    files = files_of(
        saved(tmp_path, "c.csv", "label,text\n1,很好\n0,\n0,太差\n"), ReadingSettings()
    )
    (chunk,) = plan_chunks(files, tmp_path / "scratch")
    (account,) = read_chunk(chunk).accounts
    assert (account.source, account.read, account.empty) == ("c.csv", 2, 1)


def test_a_damaged_parquet_footer_does_not_end_the_process(tmp_path):
    optional, required = b"\x25\x02\x18\x04text", b"\x25\x00\x18\x04text"
    content = as_parquet(["one", None]).replace(optional, required)
    with pytest.raises(TokmillError, match=r"damaged.*histogram"):
        read(saved(tmp_path, "a.parquet", content))
