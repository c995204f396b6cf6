from threadpoolctl import ThreadpoolController

from pinna.parallel import cores, ordered_map


def test_openblas_has_one_thread_while_any_pool_runs_and_gets_its_own_back():
    import numpy  # noqa: F401

    openblas = ThreadpoolController().select(internal_api="openblas")

    def threads(_=None):
        return {library["num_threads"] for library in openblas.info()}

    with openblas.limit(limits=2):
        first, second = ordered_map(threads, range(9)), ordered_map(threads, range(9))
        assert next(first) == next(second) == {1}
        assert list(first) == [{1}] * 8 and threads() == {1}
        second.close()
        assert threads() == {2}


def test_a_quota_limits_the_cores(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert cores() == 1
