from pathlib import Path

import pytest

import judgelab
from judgelab.data import workspace
from judgelab.errors import InputError


def test_init_writes_a_workspace_that_is_found_from_its_folders(cli, home, monkeypatch):
    assert cli("init", "내 실험실").exit_code == 0
    lab = home / "내 실험실"
    monkeypatch.delenv("JUDGELAB_HOME")
    monkeypatch.chdir(lab / "golden")
    assert workspace.root() == lab
    assert workspace.find("quickstart", "experiments") == lab / "experiments" / "quickstart.yaml"
    assert judgelab.exam("correction_ko", "recorded:llm-a", track=False).accuracy.n == 168


def test_init_keeps_what_is_there(home):
    (home / "judgelab.yaml").write_text("judges: {}")
    judgelab.init(home)
    assert (home / "judgelab.yaml").read_text() == "judges: {}"
    assert (home / "rubrics" / "summary.yaml").is_file()


def test_a_path_comes_before_the_workspace_and_that_before_the_bundle(home):
    assert workspace.find("correction_ko", "golden").parent == workspace.BUNDLED / "golden"
    (home / "golden").mkdir()
    (home / "golden" / "correction_ko.csv").touch()
    assert workspace.find("correction_ko", "golden") == home / "golden" / "correction_ko.csv"
    (home / "golden" / "correction_ko.xlsx").touch()
    with pytest.raises(InputError, match="give the full file name"):
        workspace.find("correction_ko", "golden")
    Path("correction_ko.csv").touch()
    assert workspace.find("correction_ko.csv", "golden") == Path("correction_ko.csv")


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match='did you mean "summary_en"'):
        workspace.find("sumary_en", "golden")
