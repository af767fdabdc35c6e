"""Spreading runs over an executor, in batches short enough that little is lost to a kill."""

import contextlib
import inspect
import itertools
import pickle
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from typing import Any

import cloudpickle
import numpy as np

import refq
from refq.compiled import cores
from refq.errors import RefqError
from refq.research.measuring import Job, Runner
from refq.research.statistics import Floats

# What things cost, in steps of the compiled loop.
_BATCH_COST = 2**22
_CHECKPOINT_COST = 1000
_POLICY_COST = 50_000
_COST_TO_SEND_AN_OUTCOME = 20

# Each submitted batch may hold a copy of the model.
_MOST_SUBMITTED = 4096
_MOST_SUBMITTED_OUTCOMES = 10_000_000
_KEPT_RUNNERS = 4
_POLL_SECONDS = 0.1

_abandoned: set[str] = set()
_runners: dict[tuple[str, int], Runner] = {}
_unpacking = threading.Lock()


class WorkersLost(RefqError):
    """The executor can no longer run batches."""

    def __init__(self, cause: object) -> None:
        super().__init__(
            f"The study lost its workers ({cause}). If it has an output folder, the finished runs "
            "are there; start it again to resume."
        )


def abandon(study: str) -> None:
    """Stop the study's batches that are running in this process."""
    _abandoned.add(study)


class Parcel:
    """A setting's runner. It is pickled only if it leaves the process, and then just once."""

    def __init__(self, study: str, index: int, runner: Runner) -> None:
        self.study, self.index, self.version = study, index, refq.__version__
        self._runner: Runner | None = runner
        self._pickled = b""

    def __getstate__(self) -> dict[str, Any]:
        if self._runner is not None and not self._pickled:
            self._pickled = _pickled(self._runner.job)
        return vars(self) | {"_runner": None}

    def open(self) -> Runner:
        """The runner, which a worker builds and compiles once for all its batches."""
        if self._runner is not None:
            return self._runner
        if self.version != refq.__version__:
            raise RefqError(
                f"A worker has refq {refq.__version__}; the study needs {self.version}."
            )
        with _unpacking:
            key = self.study, self.index
            if key not in _runners:
                if len(_runners) == _KEPT_RUNNERS:
                    del _runners[next(iter(_runners))]
                _runners[key] = Runner(pickle.loads(self._pickled))
            return _runners[key]


class Batch:
    """Some runs of one setting. `steps_done` moves only if they run in this process."""

    def __init__(self, parcel: Parcel, runs: Sequence[int]) -> None:
        self.parcel, self.runs, self.steps_done = parcel, runs, 0


def run_batch(batch: Batch) -> Floats:
    """The array [run, measure, checkpoint]."""
    runner = batch.parcel.open()
    results: list[Floats] = []
    length = int(runner.job.checkpoints[-1])

    def progress(steps: int) -> None:
        batch.steps_done = len(results) * length + steps
        if batch.parcel.study in _abandoned:
            raise RefqError("The study was stopped.")

    for run in batch.runs:
        results.append(runner.run(run, progress))
    return np.array(results)


def batches_of(parcel: Parcel, runs: Sequence[int]) -> Iterator[Batch]:
    """A setting's runs, grouped so that the work of a batch outweighs sending it."""
    runner = parcel.open()
    job = runner.job
    looking = _CHECKPOINT_COST if job.optimal_v is None else _POLICY_COST
    cost = int(job.checkpoints[-1]) + looking * len(job.checkpoints)
    wanted = max(_BATCH_COST, _COST_TO_SEND_AN_OUTCOME * job.setting.mdp.n_outcomes)
    size = min(wanted // cost, len(runs) // cores()) if runner.learner.arithmetic.compiled else 1
    size = max(size, 1)
    return (Batch(parcel, runs[start : start + size]) for start in range(0, len(runs), size))


def dispatch(
    executor: Executor,
    study: str,
    batches: Iterable[Batch],
    n_outcomes: int,
    keep: Callable[[Batch, Floats], None],
    tick: Callable[[int], None],
) -> None:
    """Run the batches and `keep` each result. `tick` is told the steps of unfinished batches."""
    waiting = iter(batches)
    room = min(_MOST_SUBMITTED, max(2 * cores(), _MOST_SUBMITTED_OUTCOMES // n_outcomes))
    submitted: dict[Future[Floats], Batch] = {}
    finished: queue.SimpleQueue[Future[Floats]] = queue.SimpleQueue()
    try:
        while True:
            # One at a time, so that results are kept even while a slow executor fills up.
            batch = next(waiting, None) if len(submitted) < room else None
            if batch is not None:
                future = executor.submit(run_batch, batch)
                submitted[future] = batch
                future.add_done_callback(finished.put)
            elif not submitted:
                return
            with contextlib.suppress(queue.Empty):
                future = finished.get(block=batch is None, timeout=_POLL_SECONDS)
                keep(submitted[future], future.result())
                del submitted[future]
            tick(sum(b.steps_done for b in itertools.islice(submitted.values(), 2 * cores())))
    except BaseException as error:
        abandon(study)
        begun = [future for future in submitted if not future.cancel()]
        for future in begun:
            if future.done() and future.exception() is None:
                keep(submitted[future], future.result())
        if isinstance(error, BrokenExecutor | CancelledError):
            raise WorkersLost(type(error).__name__) from error
        raise


def _pickled(job: Job) -> bytes:
    """Users' functions travel with their code, as a worker may be unable to import their file."""
    functions = [*job.setting.functions.values(), *job.measures.values()]
    modules = {
        inspect.getmodule(function) for function in functions if inspect.isfunction(function)
    }
    with contextlib.ExitStack() as stack:
        for module in filter(None, modules):
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return bytes(cloudpickle.dumps(job))
        except (pickle.PicklingError, TypeError) as error:
            raise RefqError(
                f"{job.setting.label} cannot be sent to another process: {error}."
            ) from error
