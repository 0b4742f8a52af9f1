"""How many calls may be in flight, and when the next may start."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from judgelab.judges.protocol import Limits

_START = 4
_REAL_GAIN = 1.25  # more calls in flight must buy this much more throughput
_HARMLESS_WAIT = 0.05  # seconds; a server that answers this fast is not being buried


class Throttle:
    """Climbs while more calls in flight bring more replies a second, and backs off when they do not.

    It works in rounds, one for each setting of the limit. Latency that grows with the limit is a queue
    at the server, and shows as throughput that stays flat.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.limit = min(_START, limits.concurrency)
        self._slots = asyncio.Semaphore(self.limit)
        self._owed = 0  # slots to withdraw as their calls end
        self._growth = 4
        self._throughput: dict[int, float] = {}
        self._not_before = 0.0
        self._paced_until = 0.0
        self._refusals = 0
        self._round = 0
        self._begin_round()

    @asynccontextmanager
    async def slot(self, tokens: int) -> AsyncIterator[int]:
        """Wait for a turn. Gives the round, to be passed to `answered` or `overloaded`."""
        await self._slots.acquire()
        try:
            while (pause := max(self._not_before, self._paced_until) - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            per_minute = ((1, self._limits.requests_per_minute), (tokens, self._limits.tokens_per_minute))
            self._paced_until = time.monotonic() + max(60 * used / most if most else 0 for used, most in per_minute)
            yield self._round
        finally:
            if self._owed:
                self._owed -= 1
            else:
                self._slots.release()

    def answered(self, started_in: int, latency: float) -> None:
        self._refusals = 0
        self._replies += 1
        if not self._throughput:  # the first reply met no queue, so it shows what one call at a time gets
            self._throughput[1] = 1 / max(latency, 1e-6)
        if started_in == self._round:
            self._latencies.append(latency)
            if len(self._latencies) >= max(2, self.limit // 2):
                self._end_round()

    def overloaded(self, started_in: int, wait: float) -> None:
        """A 429 or a time-out. Several in a row mean that the server wants every call to wait."""
        self._refusals += 1
        if self._refusals >= 3:
            self._not_before = max(self._not_before, time.monotonic() + wait)
        if started_in == self._round:
            self._back_off()

    def _end_round(self) -> None:
        throughput = self._replies / max(time.monotonic() - self._round_start, 1e-6)
        self._throughput[self.limit] = throughput
        below = max((limit for limit in self._throughput if limit < self.limit), default=None)
        latency = sum(self._latencies) / len(self._latencies)
        if below and latency > _HARMLESS_WAIT and throughput < _REAL_GAIN * self._throughput[below]:
            self._back_off()
        else:
            # Even if the new calls only queue, they must not time out.
            growth = max(g for g in (1, 2, self._growth) if g == 1 or g * latency < self._limits.timeout / 2)
            self._set(self.limit * growth)

    def _back_off(self) -> None:
        self._growth = 2
        self._set(self.limit // 2)

    def _set(self, limit: int) -> None:
        limit = max(1, min(limit, self._limits.concurrency))
        self._owed += self.limit - limit
        self.limit = limit
        while self._owed < 0:
            self._owed += 1
            self._slots.release()
        self._round += 1
        self._begin_round()

    def _begin_round(self) -> None:
        self._round_start = time.monotonic()
        self._replies = 0
        self._latencies: list[float] = []
