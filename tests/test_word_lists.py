"""Dictionaries, count tables and stop lists, in the forms in which they are published."""

import pytest
from jieba import re_userdict

from tokenizer_core.counting.count_tables import read_counts
from tokmill import Segmenter, Tokenizer, TokmillError, TokmillNotice, count_words, id_corpus
from tokmill.cli.commands import invoke

ENTRIES = [("蓝莓派店", 3954), ("the", 50), ("青禾村", 3)]
FORMS = [
    ("", "{word} {count}\n"),
    ("\ufeff", "{word}\t{count}\r"),
    ("", "  {word}   {count}  \r\n\r\n"),
    ("", "{word} \t {count}\t\n"),
    ("", "{word}\t\t{count}\n"),
    ("", "{word}\u3000{count}\n"),
    ("", "{word} {count} n\n"),
    ("", "{word} {count} NN\n"),
    ("", "{word} {count} nr1\n"),
    ("", "{word} {count} 名词\n"),
    ("", "{word} {count} n,v 一个 解释\n"),
    ("", "{word} {count} 12 0.5\n"),
    ("", "{word}\t{count}\t7\ta note\n"),
    ("", "{word}\t{count} Vg\n"),
    ("", "{word},{count},n\n"),
    ("", '"{word}";"{count}"\n'),
    ("sep=;\ncount;word\n", "{count};{word}\n"),
    ("\n,,\nword,count\n", "{word},{count}\n"),
    ("word count\n", "{word} {count}\n"),
    ("rank, word, freq\n", "1, {word}, {count}\n"),
    ("词语\t词性\t词频\n", "{word}\tn\t{count}\n"),
]


def written(folder, text, encoding="utf-8"):
    (folder / "words.txt").write_bytes(text.encode(encoding))
    return folder / "words.txt"


@pytest.mark.parametrize(("head", "line"), FORMS)
def test_dictionaries_and_count_tables_take_the_same_forms(tmp_path, head, line):
    path = written(tmp_path, head + "".join(line.format(word=w, count=n) for w, n in ENTRIES))
    rules = Segmenter("jieba", user_dict=path, main_dict=path).rules
    assert list(rules.user_words) == list(rules.main_words) == ENTRIES
    assert read_counts(path).rows() == ENTRIES


@pytest.mark.parametrize("others", ["", "a 5 n\n" * 9])
@pytest.mark.parametrize(
    "line",
    ["iPhone 6 Plus", "iPhone 6 100", "iPhone 6 plus 100 n", "New York ns", "1,000", "360", '"a'],
)
def test_a_word_with_spaces_or_numbers_is_read_as_jieba_reads_it(tmp_path, others, line):
    word, count, _ = re_userdict.match(line).groups()
    words = Segmenter("words", written(tmp_path, others + line)).rules.user_words
    assert words[-1] == (word, count and int(count))


@pytest.mark.parametrize("line", ["云计算 N", "云计算\tNN", "云计算\t\t名词", "云计算\t"])
def test_a_tag_needs_no_count(tmp_path, line):
    assert Segmenter("words", written(tmp_path, line)).rules.user_words == (("云计算", None),)


@pytest.mark.parametrize("text", ["the DT 50\nof IN 9\n", "the 1 234\nof 9\na 8\n", "50 the\n"])
def test_a_count_table_that_could_mean_two_things_is_refused(tmp_path, text):
    with pytest.raises(TokmillError, match=r"words\.txt:1: "):
        read_counts(written(tmp_path, text))


def test_a_count_table_keeps_the_spaces_that_a_segmenter_keeps(tmp_path):
    table = count_words(['a  b,\n\tc "d"\n'], "pattern")
    for name, separator in ("a.tsv", "\t"), ("a.csv", ","):
        table.write_csv(tmp_path / name, separator=separator)
        assert read_counts(tmp_path / name).equals(table)


STRAY = "\ufeff蓝莓派店\t3954\r青禾村\t3?\r"
NAMED = r"words\.txt:2: skipped: '青禾村\\t3\?'"


@pytest.mark.parametrize("role", ["user_dict", "main_dict"])
def test_a_stray_line_stops_or_is_skipped_and_named(tmp_path, role):
    given = {role: written(tmp_path, STRAY), "hmm": False}
    with pytest.raises(TokmillError, match=r"words\.txt:2: .*--on-error skip"):
        Segmenter("words", **given)
    with pytest.warns(TokmillNotice, match=NAMED):
        assert Segmenter("words", **given, on_error="skip").cut("蓝莓派店") == ["蓝莓派店"]
    with pytest.warns(TokmillNotice, match=NAMED):
        assert list(id_corpus(["蓝莓派店"], **given, on_error="skip").vocab)[1:] == ["蓝莓派店"]


def test_a_title_is_a_stray_line_and_the_header_below_it_holds(tmp_path):
    path, skipped = written(tmp_path, "Report 2020\n\ncount,word\n5,the\n"), []
    assert read_counts(path, skipped=skipped).rows() == [("the", 5)]
    assert skipped == [f"{path}:1: skipped: 'Report 2020' is above the header."]


def test_many_stray_lines_are_counted_and_a_file_of_them_is_refused(tmp_path):
    skipped = []
    read_counts(written(tmp_path, "a 1\n" + "b ?\n" * 25), skipped=skipped)
    assert len(skipped) == 11 and skipped[-1].endswith("skipped 15 more lines.")
    with pytest.raises(TokmillError, match="no line can be read"):
        read_counts(written(tmp_path, "b ?\n"), skipped=[])


def test_the_filter_names_a_stray_line_and_takes_the_encoding(tmp_path, capfd):
    path, text = written(tmp_path, STRAY[1:], "gbk"), tmp_path / "text.txt"
    text.write_text("蓝莓派店\n", encoding="utf-8")
    flags = ["--user-dict", str(path), "--word-list-encoding", "gbk", "--on-error", "skip"]
    assert invoke(["segment", str(text), *flags]) == 0
    printed = capfd.readouterr()
    assert printed.out == "蓝莓派店\n" and "words.txt:2: skipped" in printed.err


@pytest.mark.parametrize(("of_text", "of_lists"), [("gbk", "utf-8"), ("utf-8", "gbk")])
def test_word_lists_have_an_encoding_of_their_own(tmp_path, of_text, of_lists):
    (tmp_path / "text.txt").write_text("我的蓝莓派店\n", encoding=of_text)
    (tmp_path / "stop.txt").write_text("的\n", encoding=of_lists)
    lists = {
        "user_dict": written(tmp_path, "蓝莓派店", of_lists),
        "stop_words": tmp_path / "stop.txt",
    }
    given = {"algorithm": "word", "encoding": of_text, **lists}
    tok = Tokenizer.train(tmp_path / "text.txt", **given, word_list_encoding=of_lists)
    assert tok.tokenize("我的蓝莓派店") == ["我", "蓝莓派店"]
    if of_lists != "utf-8":
        with pytest.raises(TokmillError, match="--word-list-encoding"):
            Tokenizer.train(tmp_path / "text.txt", **given)


def test_a_latin_phrase_with_no_count_is_not_cut_short_in_silence(tmp_path):
    (path := tmp_path / "words.txt").write_text("Edu nz\nmachine learning\n")
    with pytest.raises(TokmillError, match=r"words.txt:2: 'machine learning' may be one word"):
        Segmenter("words", user_dict=path)
    path.write_text("Edu nz\nmachine learning 5\n")
    assert Segmenter("words", user_dict=path).cut("Edu machine learning") == [
        "Edu",
        "machine learning",
    ]
