"""Lending Python's threads to a kernel, whose code runs without the interpreter's lock."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .interface import ffi

MOST_WORKERS = 64
PRODUCTS_FOR_A_WORKER = 2 << 20  # Fewer take less time than waking it does.


def workers_for(products: int, threads: int) -> int:
    return max(min(products // PRODUCTS_FOR_A_WORKER, threads, MOST_WORKERS), 1)


@functools.cache
def pool_of(_process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads."""
    return ThreadPoolExecutor(MOST_WORKERS, "opkiln")


def share(workers: object, count: int, work: Callable[..., None], state: object) -> None:
    tasks = list(range(count))

    def take_tasks(worker: int) -> None:
        while True:
            try:
                task = tasks.pop()
            except IndexError:
                return
            work(state, task, worker)

    helpers = []
    try:
        for worker in range(1, min(int(ffi.cast("size_t", workers)), count)):
            helpers.append(pool_of(os.getpid()).submit(take_tasks, worker))
    finally:  # Even if no thread can start, the tasks are done.
        take_tasks(0)
        for each in helpers:
            if not each.cancel():
                each.result()


@functools.cache
def parallel_for() -> object:
    return ffi.callback("void(void*, ptrdiff_t, opkiln_task, const void*)", share)


def run_on_threads(launch: Callable[[], None], context: Any, workers: int) -> None:  # noqa: ANN401
    if workers == 1:
        return launch()
    context.parallel_for, context.workers = parallel_for(), workers
    context.pool = ffi.cast("void*", workers)
    # Not on the main thread, where an interrupt could end `share` before its helpers.
    return pool_of(os.getpid()).submit(launch).result()
