"""Any server that speaks OpenAI's chat completions."""

import email.utils
import json
import os
import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json, to_json

from judgelab.errors import JudgeError
from judgelab.judges.protocol import Ask, CallFailed, Limits, Reply, TryAgain, estimate_tokens
from judgelab.judges.settings import Endpoint, key_variable

if TYPE_CHECKING:
    import openai

Parameters = dict[str, Any]
_TOO_LONG = re.compile(r"context.(length|size|window)|too long|too large|too many tokens|maximum context")
_NO_MODEL = re.compile(r"model_not_found|(invalid|unknown|no such) model|model\b.{0,100}(not found|not exist)")
_FORMAT = re.compile(r"response.format|json.schema|json.object|structured output")


class SteppedDown(TryAgain):
    """The server refused a parameter, and the next request takes a plainer form."""


class OpenAICompatibleJudge:
    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self.name = name
        self.endpoint = endpoint
        self.limits: Limits = endpoint
        self.key_variable = key_variable(endpoint)
        # No request shape is portable, so this starts as the best one and steps down on refusals.
        best = {"temperature": 0, "max_tokens": endpoint.max_tokens, "response_format": "json_schema"}
        if "max_completion_tokens" in endpoint.extra:
            del best["max_tokens"]
        self.parameters: Parameters = {k: v for k, v in (best | endpoint.extra).items() if v is not None}
        self.identity: str | None = json.dumps([endpoint.base_url, endpoint.model, self.parameters], sort_keys=True)

    def check(self) -> None:
        if self.endpoint.api_key_env and not self._key():
            raise JudgeError(f'{self.key_variable} is not set; export it with the key for "{self.name}"')
        if not (self._key().isascii() and self._key().isprintable()):
            raise JudgeError(f"{self.key_variable} holds a character that no key has; set it again")

    def client(self) -> "openai.AsyncOpenAI":
        import openai

        class Elsewhere(openai.AsyncOpenAI):
            """Sends none of the headers that the SDK takes from OPENAI_* variables."""

            @property
            def default_headers(self) -> dict[str, Any]:
                return {
                    "Accept": "application/json",
                    "Content-Type": "application/json",
                    "User-Agent": "judgelab",
                }

        self.check()
        return (openai.AsyncOpenAI if self.endpoint.belongs_to_openai else Elsewhere)(
            base_url=self.endpoint.base_url,
            api_key=self._key() or "none",
            max_retries=0,
            timeout=openai.Timeout(None, connect=10),
            http_client=openai.DefaultAioHttpClient(follow_redirects=False),
        )

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Ask]:
        async with self.client() as client:
            yield partial(self._ask, client)

    def body(self, prompt: str, schema: Mapping[str, Any]) -> dict[str, Any]:
        body = {
            "model": self.endpoint.model,
            "messages": [{"role": "user", "content": prompt}],
            **self.parameters,
        }
        if body.get("response_format") == "json_schema":
            form = {"name": "judgment", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": form}
        elif isinstance(body.get("response_format"), str):
            body["response_format"] = {"type": body["response_format"]}
        return body

    async def _ask(self, client: "openai.AsyncOpenAI", prompt: str, schema: Mapping[str, Any]) -> Reply:
        import openai

        while True:
            sent = self.parameters
            # The untyped call skips the SDK's models, which cost more than the rest of the call.
            try:
                content = await client.post(
                    "/chat/completions", cast_to=bytes, content=to_json(self.body(prompt, schema))
                )
                status, wait = 200, None
            except openai.APIStatusError as error:
                response = error.response
                content, status, wait = response.content, response.status_code, _retry_after(response.headers)
            except openai.APIConnectionError as error:
                raise self.connection_fault(error) from None
            try:
                answer = from_json(content)
            except ValueError:
                answer = {"error": content[:300].decode(errors="replace")}
            with suppress(SteppedDown):
                return self.read(status, answer, prompt, sent, wait)

    def read(self, status: int, answer: Any, prompt: str, sent: Parameters, wait: float | None = None) -> Reply:
        """The reply in a response, or the exception that says what to do about it."""
        match answer:
            case {"choices": [{"message": dict(message)} as choice, *_]} if status == 200 and not answer.get("error"):
                finish = choice.get("finish_reason")
                text = message.get("refusal") or message.get("content") or ""
                if isinstance(text, list):
                    text = "".join(str(part.get("text", "")) for part in text if isinstance(part, dict))
                usage = answer["usage"] if isinstance(answer.get("usage"), dict) else {}
                read, written = (
                    n if type(n := usage.get(k)) is int else None for k in ("prompt_tokens", "completion_tokens")
                )
                if finish == "error":
                    raise TryAgain("the server broke off its reply")
                if message.get("refusal"):
                    finish = "refusal"
                elif read and _was_cut(prompt, read):
                    finish = "prompt_cut"
                elif finish not in ("length", "content_filter"):
                    finish = "stop"
                return Reply(str(text), finish, read, written, sent=to_json(sent).decode())
        problem = answer.get("error", answer) if isinstance(answer, dict) else answer
        if status == 400 and isinstance(problem, dict) and problem.get("code") == "content_filter":
            return Reply("", "content_filter", sent=to_json(sent).decode())
        raise self.fault(status, problem, sent, wait)

    def fault(self, status: int, problem: Any, sent: Parameters, wait: float | None = None) -> Exception:
        details = problem if isinstance(problem, dict) else {"message": problem}
        if status == 200 and type(details.get("code")) is int:  # gateways wrap the real status
            status = details["code"]
        message = " ".join(str(details.get("message") or details.get("detail") or "no choices in the reply").split())
        said = f"HTTP {status}: {(message.replace(self._key(), '[KEY]') if self._key() else message)[:300]}"
        words = " ".join(str(details.get(part, "")) for part in ("type", "code", "param", "message", "detail")).lower()
        url, model = self.endpoint.base_url, self.endpoint.model
        if "insufficient_quota" in words or status == 402:
            return JudgeError(f"the quota at {url} is spent; add credit or raise the limit, then rerun ({said})")
        if status in (401, 403):
            fix = f"check {self.key_variable}" if self.key_variable else "set api_key_env in judgelab.yaml"
            return JudgeError(f"{url} refused the key; {fix} ({said})")
        if status in (404, 405) or 300 <= status < 400 or (status in (200, 400) and _NO_MODEL.search(words)):
            return JudgeError(
                f'{url} does not serve the model "{model}"; check its name (--judge, JUDGE_MODEL), and that '
                f"the address (JUDGE_API_BASE, base_url) is right and ends in /v1 ({said})"
            )
        if status in (200, 408, 409, 429) or status >= 500:
            return TryAgain(said, "busy" if status in (429, 503, 529) else "fault", wait)
        if refused := self._step_down(sent, words):
            return refused
        if status == 413 or _TOO_LONG.search(words):
            return CallFailed(f"too long for the judge; shorten the item or raise the context size ({said})")
        return CallFailed(said)

    def connection_fault(self, error: BaseException) -> TryAgain:
        import aiohttp

        cause: BaseException = error
        while cause.__cause__ and not isinstance(cause, aiohttp.ClientError):
            cause = cause.__cause__
        if isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return TryAgain(
                f"cannot reach {self.endpoint.base_url}; start the server, or correct JUDGE_API_BASE or "
                f"base_url ({getattr(cause, 'strerror', None) or 'no answer'})",
                "unreachable",
            )
        return TryAgain(f"the connection broke ({type(cause).__name__})")

    def _step_down(self, sent: Parameters, words: str) -> Exception | None:
        named = [name for name in sent if name in words or (name == "response_format" and _FORMAT.search(words))]
        if not named or "context_length_exceeded" in words:
            return None
        name = named[0]
        if name in self.endpoint.extra:
            return JudgeError(f'{self.endpoint.base_url} refuses "{name}"; change it under `extra` in judgelab.yaml')
        if self.parameters.get(name) == sent[name]:  # otherwise another call has stepped down already
            plainer = {key: value for key, value in self.parameters.items() if key != name}
            if name == "max_tokens":
                plainer["max_completion_tokens"] = sent[name]
            elif sent[name] == "json_schema":
                plainer[name] = "json_object"
            self.parameters = plainer
        return SteppedDown(f'the server refused "{name}"')

    def _key(self) -> str:
        return os.environ.get(self.key_variable, "").strip() if self.key_variable else ""


def _was_cut(prompt: str, tokens_read: int) -> bool:
    """Ollama cuts a prompt to its context without an error. The token count is the only sign."""
    if tokens_read < 1000 or len(prompt) < tokens_read:
        return False
    # Runs of one character, such as indents and rules, take few tokens.
    expected = estimate_tokens(re.sub(r"(.)\1{2,}", r"\1", prompt))
    fills_a_context = tokens_read.bit_count() == 1 or (tokens_read + 1).bit_count() == 1
    return tokens_read < expected * (0.9 if fills_a_context else 0.55)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
