import pytest

from judgelab.data.documents import read_yaml
from judgelab.errors import InputError
from tests.data.saving import typed


def test_only_plain_numbers_and_truth_values_stop_being_text():
    text = "\ufeffa: [no, 007, 2024-01-02, 1:30, 1e3, 한글]\r\nb: [7, .5, 1e-3, true, null]\r\n"
    assert read_yaml(typed(text, "a.yaml")) == {
        "a": ["no", "007", "2024-01-02", "1:30", "1e3", "한글"],
        "b": [7, 0.5, 0.001, True, None],
    }


def test_a_merged_key_may_be_overridden():
    assert read_yaml(typed("a: &a {x: 1, y: 1}\nb: {<<: *a, y: 2}", "a.yaml"))["b"] == {"x": 1, "y": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n\tb: 1", "line 2: .*use spaces, not tabs"),
        ("a:\xa01\nb: 2", "line 2: .*no-break"),
        ("a: Note: this", "line 1: .*put quotes"),
        ("a: 1\nb: 2\na: 3", 'line 3: the key "a" is given twice'),
        ("a: !!bool maybe", "remove the tag"),
        ("a: !!python/tuple [1]", "line 1: could not determine a constructor"),
    ],
)
def test_broken_yaml_names_the_line_and_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_yaml(typed(text, "a.yaml"))
