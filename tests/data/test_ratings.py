import pytest

import judgelab
from judgelab.data.ratings import read_ratings
from judgelab.errors import InputError
from tests.data.saving import KINDS, save, typed
from tests.samples import pairs

SCORES = {"human_1": [1, 2.5, 3], "human_2": [2, 2, 3.5], "model": [1.5, None, 4.25]}
ITEMS = ["007", "7", "문항"]
WANTED = {(item, rater, "all"): s for rater in SCORES for item, s in zip(ITEMS, SCORES[rater], strict=True) if s}
LONG = [{"item": ITEMS[i], "rater": rater, "score": s} for rater in SCORES for i, s in enumerate(SCORES[rater])]
WIDE = [{"item": item} | {rater: SCORES[rater][i] for rater in SCORES} for i, item in enumerate(ITEMS)]


def values(*sources, **options):
    table = read_ratings(sources, options).dropna(subset="value")
    return {(row.item, row.rater, row.axis): row.value for row in table.itertuples()}


@pytest.mark.parametrize("kind", KINDS)
def test_long_wide_and_per_axis_tables_agree_in_every_format(kind):
    assert values(save(f"long.{kind}", LONG)) == values(save(f"wide.{kind}", WIDE)) == WANTED
    by_axis = [{"item": r["item"], "rater": r["rater"], "Meaning": r["score"], "fluency": 1} for r in LONG]
    found = values(save(f"axes.{kind}", by_axis))
    assert {(item, rater, "all"): s for (item, rater, axis), s in found.items() if axis == "meaning"} == WANTED
    assert len(found) == len(WANTED) + len(LONG)


def test_decimal_commas_and_the_usual_words_for_a_gap():
    text = "item;human_1;human_2;model\n007;1;2,0;1,5\n7;2,5;2;n/a\n문항;3;3,5;4,25\n"
    assert values(typed(text)) == WANTED


def test_notes_an_index_and_a_mean_are_not_raters():
    extra = {"Unnamed: 0": 1, "why": "It reads well on the whole.", "state": "checked", "평균": 2.2}
    with pytest.warns(UserWarning, match="not read as raters: state, 평균"):
        assert values(save("wide.csv", [row | extra for row in WIDE])) == WANTED


def test_a_rater_in_two_spellings_is_one():
    assert values([LONG[0], LONG[1] | {"rater": "Human_1 "}, *LONG[2:]]) == WANTED


def test_categories_are_compared_without_case():
    table = read_ratings([typed("item,human,model\na,Good Fix,good_fix\nb,none,\n")], {})
    assert list(table["score"]) == ["good_fix", "none", "good_fix", ""]
    assert table["value"].isna().all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,human,m\na,1,2\nb,2,about 3\nc,3,3\n", 'row 3: "about 3" stands among numbers'),
        ("item,human,m\na,1,2\nb,2,I could not tell at all\nc,3,3\n", 'row 3: "I could not'),
        ("item;human;m\na;1,234;2,345\n", 'row 2: "1,234" is ambiguous; write 1.234 or 1234'),
        ("item,human,m\na,1,2\nb,2,3\nAverage,1.5,2.5\n", 'row 4: "Average" looks like a summary'),
        ("item,rater,score\na,human,1\na,m,1\na,human,2\n", 'row 4: human rates "a" twice'),
        ("item,annotator,score\na,human,1\na,m,2\n", "--column rater=YOUR_HEADER"),
        ("item,rater,axis,value\na,human,x,1\na,m,x,2\n", "--column score=YOUR_HEADER"),
        ("item,rater,score\na,human,1\n,m,1\n", "row 3: the item is blank"),
        ("item,rater,score\na,human,1\na,,1\n", "row 3: the rater is blank"),
        ("item,rater,kind,score\na,x,robot,1\n", "row 2: give x one kind"),
        ("item,rater,order,score\na,human,,1\na,m,first,1\n", "row 3: an order is ab or ba"),
        ("item,ann,bob\na,1,2\n", "Name each with --human"),
        ("item,rater,score\na,human,1\nb,m,1\n", "m and the humans share no item"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(text, message):
    with pytest.raises(InputError, match=message):
        values(typed(text))


@pytest.mark.parametrize(("named", "humans"), [({"humans": ["Ann"]}, {"ann"}), ({"judges": ["m"]}, {"ann", "bob"})])
def test_naming_one_side_settles_the_other(named, humans):
    table = read_ratings([typed("item,ann,bob,m\na,1,2,3\n")], {}, **named)
    assert set(table.loc[table["kind"] == "human", "rater"]) == humans


@pytest.mark.parametrize("kind", KINDS[:6])
def test_a_score_file_meets_humans_on_an_axis_or_on_its_total(server, kind):
    judgelab.score(pairs(2, id=["-1", "=2"]), out=f"scores.{kind}", track=False)
    by_axis = values(f"scores.{kind}", typed("item,rater,meaning\n-1,ann,3\n=2,ann,4\n"))
    assert by_axis[("-1", "scripted", "meaning")] == by_axis[("=2", "scripted", "meaning")] == 9
    assert values(f"scores.{kind}", typed("item,ann\n-1,3\n"))[("-1", "scripted", "all")] == 8.65


def test_a_sheets_options_leave_the_score_file_beside_it_alone(cli, server):
    judgelab.score(pairs(3, id=["가", "나", "다"]), out="scores.jsonl", track=False)
    sheet = typed("번호,김\n가,9\n나,8\n다,7\n", encoding="cp949")
    result = cli("agree", sheet, "scores.jsonl", "--column", "item=번호", "--encoding", "cp949", "--no-track", "--json")
    assert result.json["judges"]["scripted"]["axes"]["all"]["bias"]["value"] == pytest.approx(0.65)


def test_one_remark_among_a_raters_categories_does_not_drop_the_rater():
    sheet = typed("item,human 1,human 2\na,ok,ok\nb,bad,bad\nc,ok,ok\nd,not sure about this one,bad\n")
    assert set(read_ratings([sheet], {})["rater"]) == {"human 1", "human 2"}
