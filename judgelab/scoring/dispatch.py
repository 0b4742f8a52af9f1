"""Asking a chat judge many things at once, through faults."""

import asyncio
import random
import threading
import time
from collections.abc import Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from typing import Any

from judgelab.errors import JudgeError
from judgelab.judges.protocol import Ask, CallFailed, ChatJudge, Limits, Reply, TryAgain
from judgelab.scoring.requests import OVER_BUDGET, Ledger, Request
from judgelab.scoring.throttle import Throttle

_GIVE_UP_AFTER = 16  # items in a row that used up their retries
_LONGEST_WAIT = 600  # seconds of Retry-After


async def ask_all(judge: ChatJudge, requests: Sequence[Request], limits: Limits, ledger: Ledger) -> None:
    async with judge.connect() as ask:
        caller = _Caller(judge, ask, limits, ledger)
        queue = iter(requests)

        async def work() -> None:
            for request in queue:
                await caller.settle(request)

        await together(work() for _ in range(min(limits.concurrency, len(requests))))


async def together(jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Run jobs side by side. The first error cancels the rest and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def run(job: Coroutine[Any, Any, None]) -> None:
    """Run a job on a loop of its own, so that it works inside Jupyter's too. An interrupt cancels it."""
    stop = threading.Event()

    async def watched() -> None:
        task = asyncio.ensure_future(job)
        while not task.done():
            await asyncio.wait([task], timeout=0.05)
            if stop.is_set():
                task.cancel()
                await asyncio.wait([task])
        with suppress(asyncio.CancelledError):
            task.result()

    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(asyncio.run, watched())
        try:
            while not future.done():  # Windows cannot interrupt a wait with no time-out
                wait([future], timeout=0.5)
        finally:
            stop.set()
    future.result()


class _Caller:
    def __init__(self, judge: ChatJudge, ask: Ask, limits: Limits, ledger: Ledger) -> None:
        self.judge, self.ask, self.limits, self.ledger = judge, ask, limits, ledger
        self.throttle = Throttle(limits)
        self.answered = 0
        self.exhausted = 0
        self.stopped: str | None = None

    async def settle(self, request: Request) -> None:
        try:
            await self._with_retries(request)
        except CallFailed as failure:
            self.ledger.fail(request, str(failure))

    async def _with_retries(self, request: Request) -> None:
        attempts = refusals = 0
        while True:
            answered_before = self.answered
            try:
                return await self._once(request, attempts)
            except TryAgain as fault:
                # A rate limit that lets other calls through is no sign that this one will never pass.
                passing = (
                    fault.kind == "busy" and self.answered > answered_before and refusals < 5 * self.limits.retries
                )
                refusals += passing
                attempts += not passing
                if fault.kind == "unreachable" and not self.answered and attempts > min(2, self.limits.retries):
                    raise JudgeError(str(fault)) from None
                if (fault.wait or 0) > _LONGEST_WAIT:
                    self.stopped = f"the server asks for a wait of {fault.wait:.0f} s; rerun later ({fault})"
                elif attempts > self.limits.retries:
                    self.exhausted += 1
                    if self.exhausted >= _GIVE_UP_AFTER:
                        self.stopped = f"the judge stopped answering; rerun when it is back ({fault})"
                    raise CallFailed(f"no answer after {attempts} tries: {fault}") from None
                else:
                    await asyncio.sleep(_pause(fault, attempts))

    async def _once(self, request: Request, attempts: int) -> None:
        tokens = request.input_tokens + request.form.output_tokens if self.limits.tokens_per_minute else 0
        self._check_running()
        async with self.throttle.slot(tokens) as turn:
            self._check_running()
            reserved = await self._reserve(request)
            self.ledger.asked.add(request.key)
            try:
                reply = await self._timed(request)
            except TryAgain as fault:
                if fault.kind == "busy":
                    self.throttle.overloaded(turn, min(_pause(fault, attempts), _LONGEST_WAIT))
                raise
            except JudgeError as error:
                self.stopped = str(error)
                raise
            finally:
                self.ledger.reserved -= reserved
            self.ledger.keep(self.judge, request, reply)
            self.answered, self.exhausted = self.answered + 1, 0
            self.throttle.answered(turn, reply.latency or 0)

    async def _timed(self, request: Request) -> Reply:
        start = time.perf_counter()
        try:
            async with asyncio.timeout(self.limits.timeout):
                reply = await self.ask(request.prompt, request.form.schema)
        except TimeoutError:
            cause = f"no reply in {self.limits.timeout:g} s; raise `timeout` or JUDGE_TIMEOUT if the judge is slow"
            raise TryAgain(cause, "busy", wait=0) from None
        return replace(reply, latency=round(time.perf_counter() - start, 4))

    def _check_running(self) -> None:
        if self.stopped:
            raise CallFailed(self.stopped)

    async def _reserve(self, request: Request) -> float:
        """Set a call's likely cost aside, so that the calls in flight cannot overrun the budget."""
        ledger = self.ledger
        if ledger.max_cost is None:
            return 0.0
        while True:
            likely = max(request.likely_cost(self.limits), ledger.dearest)
            if ledger.spent + likely > ledger.max_cost:
                self.stopped = OVER_BUDGET
                raise CallFailed(OVER_BUDGET)
            # Until one reply has shown what a call really costs, calls go one at a time.
            room = self.answered and ledger.spent + ledger.reserved + likely <= ledger.max_cost
            if room or ledger.reserved < 1e-12:
                ledger.reserved += likely
                return likely
            await asyncio.sleep(0.01)


def _pause(fault: TryAgain, attempts: int) -> float:
    if fault.wait is not None:
        return max(fault.wait, 0.05)
    first, longest = (0.25, 30) if fault.kind == "busy" else (0.1, 8)
    return float(min(first * 2**attempts, longest) * random.uniform(0.5, 1))
