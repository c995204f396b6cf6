"""Work on all cores, in order and in bounded memory."""

import os
import resource
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

In = TypeVar("In")
Out = TypeVar("Out")


def cores() -> int:
    """The cores that this process may use, which under Slurm or taskset is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def rank_and_size() -> tuple[int, int]:
    """This process's number among those that torchrun started, and how many they are."""
    size = int(os.environ.get("WORLD_SIZE", 1))
    return int(os.environ.get("RANK", 0)) * (size > 1), size


@dataclass(frozen=True)
class Workers:
    """Other machines. `count` gives the tasks that they can run at once, which changes as they come and go."""

    executor: Executor
    count: Callable[[], int]

    def map(self, work: Callable[[In], Out], items: Iterable[In]) -> Iterator[Out]:
        return _in_order(self.executor, work, items, lambda: 2 * self.count())


def _in_order(
    pool: Executor, work: Callable[[In], Out], items: Iterable[In], ahead: Callable[[], int]
) -> Iterator[Out]:
    pending: deque[Future[Out]] = deque()
    for item in items:
        pending.append(pool.submit(work, item))
        if len(pending) > ahead():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def ordered_map(
    work: Callable[[In], Out], items: Iterable[In], threads: int | None = None, ahead: int = 0
) -> Iterator[Out]:
    """Like `map`, on threads, with at most `ahead` items (by default two a thread) taken before they are needed."""
    threads = threads or cores()
    pool = ThreadPoolExecutor(threads)
    try:
        yield from _in_order(pool, work, items, lambda: ahead or 2 * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def memory() -> int:
    """The bytes that this process may use, which in a container, under Slurm or under ulimit is less than all."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    with suppress(OSError):
        group = Path("/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip())
        files = (folder / "memory.max" for folder in (group, *group.parents))
        limits += [int(text) for file in files if file.exists() and (text := file.read_text().strip()).isdigit()]
    return min(limit for limit in limits if limit > 0)
