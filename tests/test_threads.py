import multiprocessing
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers

from tokenizer_core import Tokenizer
from tokenizer_core.kernels.threads import map_in_runs


@pytest.mark.parametrize("workers", [1, 2, 7])
@pytest.mark.parametrize("count", [0, 1, 5, 500])
def test_each_item_is_done_once_and_the_results_are_in_order(count, workers):
    done = []
    assert map_in_runs(lambda i: done.append(i) or -i, range(count), workers) == [
        -i for i in range(count)
    ]
    assert sorted(done) == list(range(count))


@pytest.mark.parametrize("bad", [0, 1])
def test_a_failure_on_any_thread_reaches_the_caller(bad):
    together = threading.Barrier(2, timeout=60)

    def work(item):
        together.wait()
        return 1 / (item - bad)

    with pytest.raises(ZeroDivisionError):
        map_in_runs(work, [0, 1], 2)


def meet():
    together = threading.Barrier(2, timeout=60)
    assert sorted(map_in_runs(lambda _: together.wait(), [0, 1], 2)) == [0, 1]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_has_threads_of_its_own():
    meet()
    child = multiprocessing.get_context("fork").Process(target=meet)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_callers_on_several_threads_get_the_peers_ids_while_the_caches_overflow(tmp_path):
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefg", k=draw.randint(1, 17))) for _ in range(450_000)]
    texts = [" ".join(words[i : i + 50] + words[:3]) for i in range(0, len(words), 50)]
    ours = Tokenizer.train(texts[:2000], vocab_size=6000)
    ours.save(tmp_path)
    peer = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    expected = [one.ids for one in peer.encode_batch_fast(texts)]
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda n: ours.encode_batch(texts, workers=n).to_list(), [1, 2, 3, 1, 3])
        assert all(ids == expected for ids in found)
