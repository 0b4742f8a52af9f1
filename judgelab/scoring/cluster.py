"""Asking through Dask workers. They get guarded prompts, read their own keys, and keep nothing."""

import math
from collections.abc import Sequence

from judgelab.errors import InputError, JudgeError
from judgelab.judges.protocol import ChatJudge, Limits, Reply
from judgelab.scoring import dispatch
from judgelab.scoring.requests import Ledger, Request

_SHARD = 1000  # the most calls that a dead worker can cost


def ask_shard(
    judge: ChatJudge, requests: Sequence[Request], limits: Limits
) -> tuple[dict[str, Reply], dict[str, str], str | None]:
    """Runs on a worker. Gives replies, failures, and what stopped it, so that no reply is lost to an error."""
    ledger = Ledger()
    try:
        dispatch.run(dispatch.ask_all(judge, requests, limits, ledger))
    except JudgeError as error:
        return ledger.replies, ledger.failures, str(error)
    return ledger.replies, ledger.failures, None


async def ask_on_cluster(
    judge: ChatJudge, requests: Sequence[Request], limits: Limits, ledger: Ledger, address: str
) -> None:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask; install judgelab with its `dask` extra") from None
    try:
        client = await distributed.Client(address, asynchronous=True, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"cannot reach a Dask scheduler at {address}; start it, or correct --scheduler") from None
    async with client:
        try:
            await client.wait_for_workers(1, timeout=30)
        except TimeoutError:
            raise InputError(f"the scheduler at {address} has no workers; run `dask worker {address}`") from None
        lanes = min(len(await client.nthreads()), limits.concurrency)
        share = _share(limits, lanes)
        requests = ledger.affordable(judge, requests)
        size = max(1, min(_SHARD, math.ceil(len(requests) / (4 * lanes))))
        shards = (requests[start : start + size] for start in range(0, len(requests), size))
        stopped: list[str] = []

        async def lane() -> None:
            while not stopped and (shard := next(shards, None)):
                try:
                    replies, failures, stop = await client.submit(ask_shard, judge, shard, share, pure=False)
                except distributed.KilledWorker:
                    replies, failures, stop = {}, {r.key: "its workers kept dying" for r in shard}, None
                for request in shard:
                    if request.key in replies:
                        ledger.keep(judge, request, replies[request.key])
                    elif request.key in failures:
                        ledger.fail(request, failures[request.key])
                ledger.asked.update(replies, failures)
                if stop:
                    stopped.append(stop)

        await dispatch.together(lane() for _ in range(lanes))
    if stopped:
        raise JudgeError(f"on a worker: {stopped[0]}")


def _share(limits: Limits, lanes: int) -> Limits:
    """A judge's limits hold for the whole cluster."""
    rates = {name: getattr(limits, name) for name in ("requests_per_minute", "tokens_per_minute")}
    shares = {name: rate / lanes for name, rate in rates.items() if rate}
    return limits.model_copy(update={"concurrency": limits.concurrency // lanes, **shares})
