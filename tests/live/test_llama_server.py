"""The protocol against a real server. The model is far too small to judge, so nothing here looks at quality."""

import json

import pytest

from judgelab.rubric import load_rubric

pytestmark = pytest.mark.live

PAIRS = [
    {"id": "en-1", "original": "She go to work by bus.", "revised": "She goes to work by bus."},
    {"id": "en-2", "original": "We discussed about the plan.", "revised": "We discussed the plan."},
    {"id": "ko-1", "original": "내일 뵈요.", "revised": "내일 봬요."},
    {"id": "ko-2", "original": "오늘이 몇일이에요?", "revised": "오늘이 며칠이에요?"},
]


@pytest.fixture
def score(llama, cli, home):
    def run(pairs):
        items, out = home / "items.jsonl", home / "scores.jsonl"
        items.write_text("".join(json.dumps(pair) + "\n" for pair in pairs), encoding="utf-8")
        result = cli("score", items, "--out", out, "--json", "--no-track")
        result.rows = list(map(json.loads, out.read_bytes().splitlines())) if out.exists() else []
        return result

    return run


def test_english_and_korean_pairs_get_valid_scores_under_a_schema(score):
    result = score(PAIRS)

    assert result.exit_code == 0, result.output
    assert result.json["calls"] == len(PAIRS)
    assert json.loads(result.json["signature"]["request"])["response_format"] == "json_schema"
    for pair, row in zip(PAIRS, result.rows, strict=True):
        assert pair.items() <= row.items()
        assert (row["status"], row["clamped"]) == ("ok", 0)
        assert set(row["scores"]) == set(load_rubric("correction").axes)
        assert all(value in range(1, 11) for value in row["scores"].values())


def test_the_cost_follows_the_servers_own_token_count(score, llama, monkeypatch):
    monkeypatch.setenv("JUDGE_INPUT_PRICE", "0")
    monkeypatch.setenv("JUDGE_OUTPUT_PRICE", "1000000")  # one unit a token
    before = llama.tokens_written()

    [row] = score(PAIRS[:1]).rows

    assert row["call_cost"] == llama.tokens_written() - before > 0


def test_a_rerun_makes_no_call(score, llama):
    first = score(PAIRS[:1])
    written = llama.tokens_written()

    second = score(PAIRS[:1])

    assert (first.json["calls"], second.json["calls"]) == (1, 0)
    assert llama.tokens_written() == written
    assert second.rows[0]["scores"] == first.rows[0]["scores"] != {}


def test_a_reply_cut_by_the_token_cap_fails_and_is_asked_again(score, monkeypatch):
    monkeypatch.setenv("JUDGE_MAX_TOKENS", "8")

    for result in (score(PAIRS[:1]), score(PAIRS[:1])):
        [row] = result.rows
        assert (result.exit_code, result.json["calls"]) == (3, 1)
        assert (row["status"], row["scores"], row["verdict"]) == ("failed", {}, None)
        assert "JUDGE_MAX_TOKENS" in row["error"]


def test_an_item_longer_than_the_context_fails_and_stops_no_other(score, llama):
    text = " ".join(f"Step {number} is done." for number in range(llama.context // 4))

    result = score([{"id": "long", "original": text, "revised": f"{text} That is all."}, PAIRS[0]])

    long, short = result.rows
    assert result.exit_code == 3
    assert (long["status"], long["scores"], short["status"]) == ("failed", {}, "ok")
    assert "too long for the judge" in long["error"]


def test_a_wrong_key_ends_in_one_message_that_names_its_variable(score, llama, monkeypatch):
    monkeypatch.setenv("JUDGE_API_KEY", "not-the-key")
    before = llama.tokens_written()

    result = score(PAIRS)

    assert result.exit_code == 2
    assert result.stderr.count("JUDGE_API_KEY") == 1
    assert "not-the-key" not in result.output
    assert llama.tokens_written() == before
