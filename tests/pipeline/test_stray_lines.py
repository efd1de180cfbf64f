"""A run names the lines of its word lists that it skipped, and so does a cached one."""

from pathlib import Path

import pytest

from tokmill import TokmillError, run

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")


@pytest.mark.usefixtures("tokmill")
def test_a_run_names_the_lines_that_it_skipped():
    Path("dict.txt").write_text("\ufeff蓝莓派店\t3954\r青禾村\t3?\r", "utf-8")
    Path("counts.txt").write_text("the 50\nriver 9\nbank ?\n", "utf-8")
    given = {"out": "out", "algorithm": "word", "counts": "counts.txt"}
    for _ in range(2):
        done = run([], **given, user_dict="dict.txt", on_error="skip")
        places = [Path(notice.partition(": ")[0]).name for notice in done.manifest.notices]
        assert places == ["dict.txt:2", "counts.txt:3"]
    assert done.tokenizer.tokenize("the river bank") == ["the", "river", "<unk>"]
    with pytest.raises(TokmillError, match=r"counts\.txt:3: "):
        run([], **given)
