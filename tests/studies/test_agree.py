import krippendorff
import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau, spearmanr
from sklearn.metrics import cohen_kappa_score

import judgelab
from tests.samples import pairs
from tests.server import GOOD, reply

# Calderon, Reichart and Dror (2025): the published advantage probability, and its recomputed value.
ADVANTAGE = {
    "gemini_flash": (0.46, 0.4612),
    "gemini_pro": (0.44, 0.4420),
    "gpt-4o": (0.48, 0.4757),
    "llama-31": (0.58, 0.5811),
    "gpt-4o-mini": (0.54, 0.5446),
    "mistral-v03": (0.62, 0.6230),
}
AXES = ("coherence", "consistency", "fluency", "relevance")
SPEARMAN = {
    "gpt-4o": (0.5345, 0.5315, 0.4583, 0.4503),
    "gpt-4o-mini": (0.4719, 0.4637, 0.3582, 0.4797),
    "mistral-v03": (0.1924, 0.0677, 0.1408, 0.1477),
}


@pytest.fixture
def sheet():
    rng = np.random.default_rng(3)
    truth = rng.integers(1, 6, 60)
    table = pd.DataFrame({name: np.clip(truth + rng.integers(-1, 2, 60), 1, 5) for name in ("ann", "bo", "cy", "llm")})
    return table.mask(rng.random(table.shape) < 0.1).assign(item=[f"{n:03}" for n in range(60)])


def test_summeval_gives_the_published_table(shared, cli):
    result = cli("agree", shared / "summeval/ratings.csv.gz", "--json", "--no-track").json
    for judge, (published, recomputed) in ADVANTAGE.items():
        test = result["judges"][judge]["alt_test"]
        assert (test["winning_rate"], round(test["advantage_probability"], 2)) == (0, published)
        assert test["advantage_probability"] == pytest.approx(recomputed, abs=0.001)
    for judge, expected in SPEARMAN.items():
        ours = [result["judges"][judge]["axes"][axis]["spearman"]["value"] for axis in AXES]
        assert ours == pytest.approx(expected, abs=0.001)
    alphas = [result["humans"]["axes"][axis]["alpha"]["value"] for axis in AXES]
    assert alphas == pytest.approx([0.5591, 0.8993, 0.7262, 0.4526], abs=0.001)


def test_llmbar_gives_all_thirty_published_rows(shared, cli):
    judges = cli("agree", shared / "llmbar/ratings.csv", "--json", "--no-track").json["judges"]
    published = pd.read_csv(shared / "llmbar/published.csv")
    assert len(published) == 30
    for row in published.itertuples():
        ours = judges[row.rater]["slices"][row.slice]
        assert 100 * ours["accuracy"]["value"] == pytest.approx(row.accuracy_percent, abs=0.051), row
        assert 100 * ours["order_agreement"]["value"] == pytest.approx(row.order_agreement_percent, abs=0.051), row
    shares = [judges[name]["first_shown_share"]["value"] for name in ("GPT-4", "ChatGPT", "Falcon")]
    assert shares == pytest.approx([0.5119, 0.6468, 0.7757], abs=0.0001)


def test_numbers_with_gaps_match_outside_libraries_in_a_wide_sheet_and_a_long_table(sheet):
    humans = sheet[["ann", "bo", "cy"]]
    both = pd.DataFrame({"judge": sheet["llm"], "mean": humans.mean(axis=1).round(9)}).dropna()
    long = sheet.melt("item", var_name="rater", value_name="score")
    long["kind"] = np.where(long["rater"] == "llm", "judge", "human")
    for result in (judgelab.agree(sheet, judges=["llm"], track=False), judgelab.agree(long, track=False)):
        figures = result.judges["llm"]["axes"]["all"]
        assert figures["spearman"].value == pytest.approx(spearmanr(both["judge"], both["mean"])[0])
        assert figures["kendall"].value == pytest.approx(kendalltau(both["judge"], both["mean"])[0])
        assert figures["bias"].value == pytest.approx((both["judge"] - both["mean"]).mean())
        assert result.humans["axes"]["all"]["alpha"].value == pytest.approx(krippendorff.alpha(humans.T.to_numpy()))


def test_weighted_kappa_against_one_human_matches_scikit_learn(sheet):
    two = sheet[["item", "ann", "llm"]].dropna()
    kappa = judgelab.agree(two, humans=["ann"], track=False).judges["llm"]["axes"]["all"]["kappa"]
    assert kappa.value == pytest.approx(cohen_kappa_score(two["ann"], two["llm"], weights="quadratic"))


def test_categories_go_by_majority_and_a_tie_is_left_out_and_reported():
    table = {
        "item": list("abcd"),
        "human 1": ["좋음", "나쁨", "좋음", "나쁨"],
        "human 2": ["좋음", "나쁨", "나쁨", None],
    }
    result = judgelab.agree(pd.DataFrame(table | {"llm": ["좋음", "좋음", "좋음", "나쁨 "]}), track=False)
    figures = result.judges["llm"]["axes"]["all"]
    assert (figures["accuracy"].value, figures["accuracy"].n) == (pytest.approx(2 / 3), 3)
    assert figures["kappa"].value == pytest.approx(cohen_kappa_score([1, 0, 0], [1, 1, 0]))
    assert (result.humans["axes"]["all"]["ties"], "spearman" in figures) == (1, False)


def test_a_sheet_that_does_not_say_who_is_human_is_refused(sheet):
    with pytest.raises(judgelab.InputError, match="--human"):
        judgelab.agree(sheet, track=False)


@pytest.mark.parametrize("name", ["scores.jsonl", "scores.csv", "scores.xlsx", None])
def test_one_overall_human_score_meets_the_total_of_a_scoring(name):
    scores = judgelab.score(
        pairs(4), judgelab.FunctionJudge(lambda prompt: reply(GOOD), name="j"), out=name, track=False
    )
    people = [{"item": f"i{n}", "rater": "ann", "kind": "human", "score": 8} for n in range(4)]
    bias = judgelab.agree(name or scores, people, track=False).judges["j"]["axes"]["all"]["bias"]
    assert bias.value == pytest.approx(0.65)


def test_reference_raters_are_never_called_humans():
    scores = judgelab.score("summary_en", "recorded:llm-a", "summary", track=False)
    shown = repr(judgelab.agree("summary_reference", scores, track=False))
    assert "reference raters" in shown and "human" not in shown


def test_a_judge_that_rated_few_items_is_flagged_and_not_ranked_first(sheet):
    sheet["picky"] = sheet[["ann", "bo", "cy"]].mean(axis=1).where(sheet.index < 6)
    result = judgelab.agree(sheet, judges=["llm", "picky"], track=False)
    assert result.judges["picky"]["coverage"] == 0.1
    assert result.conclusion.startswith("llm is closest") and "picky has no rating for 90.0%" in repr(result)


def test_private_ids_still_meet_and_one_judge_under_two_rubrics_is_two_raters():
    items = [item | {"id": f"user{n}@example.org"} for n, item in enumerate(pairs(4))]
    scores = [judgelab.score(items, "baseline:edits", f"correction@{n}", track=False) for n in (1, 2)]
    result = judgelab.agree(scores, [{"item": item["id"], "human": 7} for item in items], track=False)
    assert {name: figures["coverage"] for name, figures in result.judges.items()} == {
        "baseline:edits / correction@1": 1,
        "baseline:edits / correction@2": 1,
    }
