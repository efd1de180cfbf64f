import io

import jieba
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.conftest import corpus_file, sample_lines
from tokenizer_core import Segmenter, TokmillError, TokmillNotice

SMALL = "北京 50\n大学 40\n北京大学 9\n京大 3\n生 20\n学生 30\nab 2\n"


@pytest.fixture(autouse=True)
def forget_jiebas_deleted_words():
    yield
    jieba.finalseg.Force_Split_Words.clear()


def write(folder, content, encoding="utf-8"):
    (folder / "words.txt").write_bytes(content.encode(encoding))
    return folder / "words.txt"


def test_jiebas_sample_user_dictionary_gives_jiebas_words():
    path, peer = corpus_file("reference/jieba_userdict.txt"), jieba.Tokenizer()
    peer.load_userdict(str(path))
    with pytest.warns(TokmillNotice, match="Edu Trust认证"):
        ours = Segmenter("jieba", user_dict=path)
    lines = [
        "李小福是创新办主任也是云计算方面的专家，easy_install 好用，台中八一双鹿韩玉赏鉴凱特琳"
    ]
    lines += sample_lines("zh", 500)
    assert ours.cut_batch(lines).to_list() == list(map(peer.lcut, lines))


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.text("北京大学生活ab", min_size=1, max_size=4), st.none() | st.integers(0, 60))
    ),
    st.lists(st.text("北京大学生活ab，", max_size=12)),
)
def test_a_main_dictionary_and_edits_give_jiebas_words(tmp_path_factory, edits, texts):
    jieba.finalseg.Force_Split_Words.clear()
    peer = jieba.Tokenizer()
    peer.FREQ, peer.total = peer.gen_pfdict(io.BytesIO(SMALL.encode()))
    peer.initialized = True
    ours = Segmenter("jieba", main_dict=write(tmp_path_factory.getbasetemp(), SMALL))
    for word, frequency in edits:
        peer.add_word(word, frequency)
        ours.add_word(word, frequency)
    assert list(map(ours.cut, texts)) == list(map(peer.lcut, texts))
    assert list(map(ours.cut_for_search, texts)) == list(map(peer.lcut_for_search, texts))


def test_user_words_with_spaces_and_symbols(tmp_path):
    path, text = write(tmp_path, "New York\nA/B测试\nAI\n"), "New York的A/B测试"
    words = Segmenter("words", path)
    assert words.cut(text) == ["New York", "的", "A/B测试"]
    assert words.cut("FAIL的AI") == ["FAIL", "的", "AI"]
    assert words.cut("New Yorker") == ["New", "Yorker"]
    assert Segmenter("words", path, lowercase=True).cut(text) == ["new york", "的", "a/b测试"]
    with pytest.warns(TokmillNotice, match="'New York', 'A/B测试'"):
        exact = Segmenter("jieba", path)
    assert exact.cut(text) == ["New", " ", "York", "的", "A", "/", "B", "测试"]


def test_a_shorter_user_word_matches_where_a_longer_would_end_inside_a_word():
    segmenter = Segmenter("words", ["C+", "C+ X"])
    assert segmenter.cut("C+ XY C+ X") == ["C+", "XY", "C+ X"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
@pytest.mark.parametrize("role", ["user_dict", "main_dict"])
def test_the_first_entry_works_after_a_byte_order_mark(tmp_path, role, encoding):
    path = write(tmp_path, "\ufeff蓝莓派 9\r\n\r\n好吃\t9\r\n", encoding)
    assert Segmenter("jieba", **{role: path}).cut("蓝莓派好吃")[0] == "蓝莓派"


def test_edits_are_private_to_one_segmenter():
    one, other, text = Segmenter("jieba"), Segmenter("jieba"), "我认识赵小禾"
    assert one.cut(text)[-1] == "赵小禾"
    one.del_word("赵小禾")
    assert one.cut(text)[-3:] == ["赵", "小", "禾"]
    assert other.cut(text)[-1] == "赵小禾"


@pytest.mark.parametrize(
    ("role", "line"),
    [
        ("main_dict", "云计算"),
        ("main_dict", "云计算 many"),
        ("user_dict", "云计算 -3"),
        ("user_dict", "云计算 2.5"),
        ("user_dict", "云计算 n 5"),
        ("user_dict", "云计算,5,n"),
        ("user_dict", "云计算\t3?"),
        ("main_dict", "云计算 1 234"),
        ("user_dict", "云计算 " + "9" * 30),
        ("user_dict", "云" * 2000),
    ],
)
def test_a_malformed_line_gets_its_file_and_line(tmp_path, role, line):
    with pytest.raises(TokmillError, match=r"words\.txt:3: "):
        Segmenter("jieba", **{role: write(tmp_path, f"好吃 9\n\n{line}\n好喝 8\n")})
