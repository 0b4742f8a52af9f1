import pytest

import judgelab
from tests.samples import pairs, write_jsonl
from tests.server import GOOD, reply


def score(judge, rows=None, **options):
    return judgelab.score(write_jsonl("items.jsonl", rows or pairs(1)), judge, track=False, **options)


def test_the_constant_baseline_gives_every_item_the_scores_of_an_unchanged_text():
    frame = score("baseline:constant", pairs(3)).to_frame()
    assert frame[list(GOOD)].to_numpy().tolist() == [[10, 10, 1, 10]] * 3


def test_the_edits_baseline_trusts_a_small_edit_and_not_a_rewrite(home):
    revised = ["The cat sat on the mat.", "Felines enjoy resting upon rugs."]
    result = score("baseline:edits", pairs(2, original=["Teh cat sat on the mat."], revised=revised))
    assert (list(result.to_frame()["verdict"]), result.calls) == (["good", "poor"], 0)
    assert not (home / ".judgelab/replies.db").exists()


def test_the_edits_baseline_refuses_a_rubric_without_a_pair():
    with pytest.raises(judgelab.InputError, match="no such pair"):
        score("baseline:edits", [{"target": "A plan."}], rubric="artifact")


def test_a_model_name_with_a_colon_is_sent_as_typed(server):
    score("family:8b")
    assert server.calls[0].body["model"] == "family:8b"


def test_a_panel_takes_the_median(server):
    server.script = lambda call: reply(GOOD | {"meaning": len(call.body["model"])})
    assert score("panel:a,bbbbbbbbb,ccc").to_frame()["meaning"][0] == 3


@pytest.mark.parametrize(
    ("spec", "fix"),
    [
        (None, "set JUDGE_MODEL"),
        ("baseline:edit", 'did you mean "baseline:edits"'),
        ("panel:baseline:edits", "two or more judges"),
        ("panel:baseline:edits,baseline:edits", "different names"),
        ("recorded:absent", "neither a file nor a name"),
        ("recorded:", "recorded:FILE"),
        ("claude-cli:", "name the model"),
        ("claude-cli:--help", "name the model"),
        (["a", "b"], "use compare"),
    ],
)
def test_a_bad_spec_names_the_fix(spec, fix):
    with pytest.raises(judgelab.InputError, match=fix):
        score(spec)
