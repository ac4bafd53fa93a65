from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import sgsim


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def three_threads():
    """Set from a thread that ends, so that it does not own the limit during the test."""
    import scipy.linalg  # noqa: F401

    with ThreadPoolExecutor(1) as other:
        limit = other.submit(threadpool_limits, 3, "blas").result()
    assert blas_threads() == {3}
    yield
    with limit:
        pass


def test_a_users_limit_works_in_any_thread_after_ours():
    def limited():
        with threadpool_limits(2, "blas"):
            return blas_threads()

    sgsim.Design.synthetic(6, 3)
    with ThreadPoolExecutor(1) as other:
        assert other.submit(limited).result() == {2}
    assert blas_threads() == {3}


@pytest.mark.parametrize("leaving", [(0, 1), (1, 0)])
def test_overlapping_uses_hold_the_limit_until_the_last_leaves(leaving):
    uses = [sgsim.one_blas_thread(), sgsim.one_blas_thread()]
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        threads = [first, second]
        for thread, use in zip(threads, uses, strict=True):
            thread.submit(use.__enter__).result()
        for which in leaving:
            assert blas_threads() == {1}
            threads[which].submit(uses[which].__exit__, None, None, None).result()
        assert blas_threads() == {3}


def test_a_users_own_limit_is_put_back():
    with threadpool_limits(2, "blas"):
        with sgsim.one_blas_thread(), sgsim.one_blas_thread():
            assert blas_threads() == {1}
        assert blas_threads() == {2}
    assert blas_threads() == {3}
