"""Work on all cores, in order and in bounded memory."""

import os
import resource
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any


def cores() -> int:
    """The cores that this process may use: under Slurm, taskset or a container's quota, fewer than the machine has."""
    from loky import cpu_count

    return cpu_count()


def rank_and_size() -> tuple[int, int]:
    """This process's number among those that torchrun started, and how many they are."""
    size = int(os.environ.get("WORLD_SIZE", 1))
    return int(os.environ.get("RANK", 0)) if size > 1 else 0, size


@lru_cache(maxsize=1)
def _openblas(modules: int) -> Any:
    """Finding the loaded libraries takes 10 ms, so it is repeated only once the number of `modules` has changed."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(internal_api="openblas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context or a decorator for work on pinna's own threads, beside which those of numpy and SciPy would only spin.

    OpenBLAS has one setting for the whole process, so only the main thread changes it. Two threads could restore each
    other's limit.
    """
    is_main = threading.current_thread() is threading.main_thread()
    with _openblas(len(sys.modules)).limit(limits=1) if is_main else nullcontext():
        yield


@dataclass(frozen=True)
class Workers:
    """Other machines. `count` gives the tasks that they can run at once, which changes as they come and go."""

    executor: Executor
    count: Callable[[], int]

    def map[In, Out](self, work: Callable[[In], Out], items: Iterable[In]) -> Iterator[Out]:
        return _in_order(self.executor, work, items, lambda: 2 * self.count())


def _in_order[In, Out](
    pool: Executor, work: Callable[[In], Out], items: Iterable[In], ahead: Callable[[], int]
) -> Iterator[Out]:
    pending: deque[Future[Out]] = deque()
    for item in items:
        pending.append(pool.submit(work, item))
        if len(pending) > ahead():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def ordered_map[In, Out](
    work: Callable[[In], Out], items: Iterable[In], threads: int | None = None, ahead: int = 0
) -> Iterator[Out]:
    """Like `map`, on threads, with at most `ahead` items (by default two a thread) taken before they are needed."""
    threads = threads or cores()
    pool = ThreadPoolExecutor(threads)
    results = _in_order(pool, work, items, lambda: ahead or 2 * threads)
    try:
        while True:
            with one_blas_thread():  # but not while the caller has the result, and may have work for BLAS itself
                following = list(islice(results, 1))
            if not following:
                return
            yield following.pop()
    finally:
        pool.shutdown(cancel_futures=True)


def _cgroup_limits() -> Iterator[int]:
    """The bytes that Linux allows this process's control group, and each group above it."""
    own = Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip()
    group = Path("/sys/fs/cgroup" + own)
    for folder in (group, *group.parents):
        file = folder / "memory.max"
        if file.exists() and (text := file.read_text().strip()).isdigit():
            yield int(text)


def memory() -> int:
    """The bytes that this process may use, which in a container, under Slurm or under ulimit is less than all."""
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = [installed, resource.getrlimit(resource.RLIMIT_AS)[0]]
    with suppress(OSError):
        limits += _cgroup_limits()
    return min(limit for limit in limits if limit > 0)
