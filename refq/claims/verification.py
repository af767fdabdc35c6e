"""Testing claims on two cores."""

import multiprocessing
import signal
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection

from refq.claims.convergence import finite_time_bound_holds
from refq.claims.properties import Subject, counterexample
from refq.claims.specification import Claim

# An example of a statistical claim is millions of steps long, so those get fewer.
_STATISTICAL_SHARE = 5

# A claim's name, and its counterexample if it has one.
Result = tuple[str, str | None]


def results(claims: Sequence[Claim], examples: int, seed: int) -> Iterator[Result]:
    """Test claims that have a property, in no fixed order.

    Compiling is most of a first run, and holds the GIL. So this process takes the statistical
    claims, which need the compiled learners, and another takes the rest, which need the solvers.
    """
    ours = [claim for claim in claims if claim.is_statistical]
    # This one needs a solver too. By the end, the other process has left that in numba's cache.
    ours.sort(key=lambda claim: claim.check is finite_time_bound_holds)
    theirs = [claim for claim in claims if not claim.is_statistical]
    if not ours or not theirs:
        yield from _in_turn(claims, examples, seed)
        return
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    with receiver:
        with sender:
            worker = context.Process(target=_send, args=(sender, theirs, examples, seed))
            worker.start()
        try:
            yield from _in_turn(ours, examples, seed)
            yield from (receiver.recv() for _ in theirs)
        except BaseException:
            worker.terminate()
            raise
        finally:
            worker.join()


def _in_turn(claims: Sequence[Claim], examples: int, seed: int) -> Iterator[Result]:
    for claim in claims:
        assert claim.check is not None
        count = -(-examples // _STATISTICAL_SHARE) if claim.is_statistical else examples
        yield claim.name, counterexample(claim.check, Subject(), count, seed)


def _send(sender: Connection, claims: Sequence[Claim], examples: int, seed: int) -> None:
    # Ctrl-C reaches both processes, and the first one ends this one.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for result in _in_turn(claims, examples, seed):
        sender.send(result)
