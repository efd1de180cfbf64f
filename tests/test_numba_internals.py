"""Each use of numba's internals. A release that changes one must fail here, not just run slower."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from tests.conftest import ROOT
from tokenizer_core.kernels import cache
from tokenizer_core.kernels.jit import entry_point, kernel, routine
from tokenizer_core.kernels.pinning import pinned

NUMBERS = np.arange(10, 20)


@pytest.fixture(autouse=True)
def _nothing_compiled_before(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)


def item(array, at):
    return array[at]


def put(array, at):
    array[at] = 7


def divided(array, count, into):
    if count < 0:
        raise ValueError("negative")
    into[0] = count
    return array[0] // count


@pytest.mark.parametrize("function", [item, put])
def test_the_compiler_pass_removes_the_handling_of_negative_indexes(function):
    def looks_at_the_sign(compiled):
        compiled(NUMBERS.copy(), 3)
        [result] = compiled.overloads.values()
        return "icmp slt" in str(result.library.get_function(result.fndesc.llvm_func_name))

    if numba.config.BOUNDSCHECK:
        with pytest.raises(IndexError):
            kernel(function)(NUMBERS.copy(), -1)
        numba.njit(function)(NUMBERS.copy(), -1)
    else:
        assert looks_at_the_sign(numba.njit(function)) and not looks_at_the_sign(kernel(function))


def test_kernels_count_no_references_and_cannot_allocate():
    compiled = kernel(item)
    assert compiled(NUMBERS, 3) == 13
    [result] = compiled.overloads.values()
    assert not result.target_context.enable_nrt
    with pytest.raises(numba.core.errors.NumbaError, match="NRT"):
        kernel(lambda size: np.empty(size).size)(3)


def test_a_routine_is_compiled_once_for_constants_and_narrow_integers():
    doubled = routine(lambda number: 2 * number)
    total = kernel(lambda narrow: doubled(1) + doubled(2) + doubled(narrow[0]))
    assert total(np.array([200], np.uint8)) == 406
    assert doubled.signatures == [(numba.int64,)]


def test_a_kept_kernel_loads_without_setting_up_the_compiler(tmp_path):
    script = (
        "import sys; from tokenizer_core.kernels.hashing import hash_texts\n"
        "print(hash_texts(['a']), 'numba.np.linalg' in sys.modules)"
    )
    options = {"cwd": ROOT, "env": os.environ | {"TOKMILL_CACHE": str(tmp_path)}, "text": True}
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], **options).split() for _ in "12"
    )
    assert (first, second) == ([first[0], "True"], [first[0], "False"])


def test_an_entry_point_skips_dispatch():
    call = entry_point(kernel(item), NUMBERS, 0)
    assert call(NUMBERS, 3) == 13 and type(call) is type(len)


def test_a_pinned_kernel_takes_its_count_and_passes_on_results_and_errors():
    for expected_hits in 0, 1:  # Compiled, then loaded from the cache.
        compiled, into = kernel(divided), np.zeros(1, np.int32)
        call = pinned(compiled, NUMBERS, 0, into)
        assert len(compiled.stats.cache_hits) == expected_hits
        assert (call(3), into[0]) == (3, 3)
        with pytest.raises(ValueError, match="negative"):
            call(-1)
