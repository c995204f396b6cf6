import numpy  # noqa: F401, as it brings OpenBLAS
from threadpoolctl import ThreadpoolController

from pinna.parallel import cores, ordered_map


def test_openblas_has_one_thread_for_our_work_and_its_own_again_for_the_callers():
    openblas = ThreadpoolController().select(internal_api="openblas")

    def threads(_=None):
        return {library["num_threads"] for library in openblas.info()}

    with openblas.limit(limits=2):
        own = threads()  # a build without threads stays at 1
        assert 2 in own
        half_read = ordered_map(threads, [0])
        assert next(half_read) == {1} and threads() == own


def test_a_quota_limits_the_cores(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert cores() == 1
