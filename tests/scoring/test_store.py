import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import judgelab
from tests.samples import pairs, rubric_like, write_jsonl, write_yaml
from tests.server import GOOD, reply


@pytest.fixture
def score(server):
    items = write_jsonl("items.jsonl", pairs(3))
    return lambda **options: judgelab.score(items, track=False, **options)


def meanings(result):
    return list(result.to_frame()["meaning"])


def test_moving_between_rubric_versions_makes_no_call(server, score):
    assert [score(rubric=f"correction@{version}").calls for version in (1, 2, 3)] == [3, 0, 0]
    assert len(server.calls) == 3


def test_one_model_name_at_two_endpoints_shares_no_reply(serve, score, monkeypatch):
    score()
    monkeypatch.setenv("JUDGE_API_BASE", serve(lambda call: reply(GOOD | {"meaning": 2})).url)
    assert meanings(score()) == [2, 2, 2]


def test_an_edited_axis_description_shares_no_reply(score):
    score()
    axes = judgelab.load_rubric("correction@2").to_dict()["axes"]
    axes["meaning"]["description"] += " Be strict."
    assert score(rubric=rubric_like(axes=axes)).calls == 3


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ({"model": "other"}, 3),
        ({"max_tokens": 100}, 3),
        ({"extra": {"seed": 1}}, 3),
        ({"timeout": 5, "concurrency": 2, "input_price": 1, "output_price": 2}, 0),
    ],
)
def test_only_settings_that_can_change_a_reply_are_in_the_key(score, monkeypatch, change, calls):
    score()
    monkeypatch.setenv("JUDGE_API_KEY", "a-new-key")
    write_yaml("judgelab.yaml", {"judges": {"mine": {"model": "scripted"} | change}})
    assert score(judge="mine").calls == calls


def test_each_repeat_is_a_real_call_and_a_rerun_makes_none(server, score):
    server.script = lambda call: reply(rationale=f"call {call.number}")
    first, again = score(repeats=5), score(repeats=5)
    assert (first.calls, again.calls, len(server.calls)) == (15, 0, 15)
    assert first.to_frame()["rationale"].nunique() == 15
    assert first.to_frame().equals(again.to_frame())


def test_identical_requests_are_sent_once(server):
    result = judgelab.score(
        write_jsonl("same.jsonl", pairs(20, original=["Teh."], revised=["The.", "A."])), track=False
    )
    assert (result.counts["ok"], len(server.calls)) == (20, 2)


def test_two_runs_of_the_same_items_at_once_pay_once(server, score):
    async def slow(call):
        await asyncio.sleep(0.2)
        return reply()

    server.script = slow
    with ThreadPoolExecutor() as threads:
        assert sorted(threads.map(lambda _: score().calls, range(2))) == [0, 3]


def test_no_cache_asks_again_and_the_newest_reply_is_used_from_then_on(server, score):
    score()
    server.script = lambda call: reply(GOOD | {"meaning": 2})
    assert score(cache=False).calls == 3
    assert (meanings(score()), len(server.calls)) == ([2, 2, 2], 6)


def test_an_invalid_reply_is_kept_so_that_a_rerun_cannot_flatter_the_judge(server, score):
    server.script = lambda call: "no scores from me"
    score()
    server.script = lambda call: reply()
    assert (score().counts["invalid"], len(server.calls)) == (3, 3)


def test_a_store_in_a_newer_format_is_refused(server, score, home):
    score()
    with closing(sqlite3.connect(home / ".judgelab/replies.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(judgelab.InputError, match="store format 99; upgrade"):
        score()


def test_a_damaged_store_is_named_and_left_as_it_is(server, score, home):
    (path := home / ".judgelab/replies.db").parent.mkdir()
    path.write_text("not a database " * 100)
    with pytest.raises(judgelab.InputError, match=r"replies\.db is damaged"):
        score()
    assert (path.read_text(), server.calls) == ("not a database " * 100, [])
