import io
import unicodedata
import warnings
from html.parser import HTMLParser

import pytest
from matplotlib.text import Text
from rich.cells import cell_len
from rich.console import Console

from judgelab.report import html, terminal
from judgelab.report.blocks import Intervals, Matrix, Note, Report, Scatter, Table, cell
from judgelab.report.plots import plot
from judgelab.stats import Estimate

SHARE = Estimate(20 / 24, 0.641, 0.933, 24, "wilson", percent=True)
MARKUP = ["<script>alert(1)</script>", '"><img src=x>', "[bold red]x[/] :smile:", "$x$ and $\\frac{$", "{{ 7 * 7 }}"]
ESCAPES = "a\x1b[31mb\x1b]0;title\x07c\x9b2Jd\u202ee"


def everywhere(text):
    """A report with the text in every place that can hold a user's words."""
    blocks = [
        Note(text, "answer"),
        Intervals(text, {text: SHARE}),
        Table(text, [{text: text, "original": f"{text} a", "revised": f"{text} b"}]),
        Matrix(text, {text: {text: 1}}, text, text),
        Scatter(text, (text, text), [(1, 2), (2, 3)]),
    ]
    return Report(text, blocks)


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def in_a_terminal(report, width=200):
    console = Console(file=io.StringIO(), force_terminal=True, color_system=None, width=width, height=50)
    terminal.show(report, console)
    return console.file.getvalue()


def drawn(report):
    """The texts of a plot, after drawing it. A glyph that no font has is an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figure = plot(report)
        figure.savefig(io.BytesIO())
    return [text for text in figure.findobj(Text) if text.get_text()]


@pytest.mark.parametrize("text", MARKUP)
def test_markup_stays_text_in_html(text):
    for render in (lambda report: html.page(report, report.title), lambda report: html.fragment(report, {})):
        odd, plain = Parsed(render(everywhere(text))), Parsed(render(everywhere("w" * len(text))))
        assert odd.tags == plain.tags
        assert odd.text.count(text) == plain.text.count("w" * len(text)) > 10


def test_html_keeps_mathjax_off_and_fetches_nothing():
    page = html.page(everywhere("$x$"), "")
    assert "mathjax_ignore" in page
    assert not [tag for tag, names in Parsed(page).tags if tag == "script" or {"src", "href"} & set(names)]


@pytest.mark.parametrize("text", MARKUP)
def test_markup_stays_text_in_a_terminal(text):
    plain = "w" * len(text)
    assert in_a_terminal(everywhere(text)).count(text) == in_a_terminal(everywhere(plain)).count(plain) > 10


@pytest.mark.parametrize("text", MARKUP)
def test_markup_stays_text_in_a_plot(text):
    found = [each for each in drawn(everywhere(text)) if each.get_text() == text]
    assert len(found) >= 10
    assert not any(each.get_parse_math() for each in found)


def test_escape_codes_reach_no_renderer():
    report = everywhere(ESCAPES)
    for shown in (in_a_terminal(report), html.page(report, ESCAPES), " ".join(t.get_text() for t in drawn(report))):
        assert "a�[31mb" in shown
        assert not set(shown) & set("\x1b\x07\x9b\u202e")


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_korean_has_no_missing_glyph_in_plots(form):
    text = "띄어쓰기 똠 쀍 ㅋㅋ"
    assert text in [each.get_text() for each in drawn(everywhere(unicodedata.normalize(form, text)))]


def test_a_missing_glyph_would_be_noticed():
    with pytest.raises(UserWarning, match="missing from font"):
        drawn(everywhere("\U00013000"))


def test_a_plot_as_text_is_the_figures_that_it_draws():
    report = Report("t", [Intervals("Accuracy", {"a": SHARE}, plot_only=True), Note("not drawn")])
    assert "83.3% [64.1, 93.3]" in repr(plot(report))
    assert "not drawn" not in repr(plot(report))
    assert "83.3%" not in terminal.as_text(report)


def test_long_names_and_undefined_figures_can_be_plotted():
    estimates = {"model/" + "x" * 300: SHARE, "none": Estimate.undefined("no items")}
    assert "undefined" in [each.get_text() for each in drawn(Report("t", [Intervals("a", estimates)] * 2))]
    assert "nothing to plot" in drawn(Report("", []))[0].get_text()


@pytest.mark.parametrize("width", [60, 80, 120])
def test_a_narrow_terminal_loses_no_word_and_splits_no_interval(width):
    prose = {
        "id": "ko1",
        "original": "회의에 앞서 사장님 말씀이 계시겠습니다. " * 3,
        "rationale": "faithful but needless " * 4,
    }
    figures = {"judge": "some-model", **dict.fromkeys(["one", "two", "three"], SHARE)}
    shown = in_a_terminal(Report("t", [Table("Mistakes", [prose]), Table("Figures", [figures])]), width)
    assert max(map(cell_len, shown.splitlines())) <= width
    assert (shown.count("계시겠습니다."), shown.count("needless"), shown.count("[64.1, 93.3]")) == (3, 4, 3)


def test_a_table_says_when_it_is_cut_and_leaves_out_empty_columns():
    shown = terminal.as_text(Report("", [Table("Rows", [{"n": n, "cost": None} for n in range(5)], most=2)]))
    assert "Rows (first 2 of 5)" in shown
    assert "cost" not in shown


def test_one_score_is_shown_without_an_interval():
    assert cell(Estimate(2.0, 2.0, 2.0, 1, "one call")) == "2"
    assert cell(SHARE) == "83.3% [64.1, 93.3]"


@pytest.mark.parametrize(
    ("before", "after", "taken", "put"),
    [("than expected", "than anticipated", "expected", "anticipated"), ("금새 간다", "금세 간다", "새", "세")],
)
def test_an_edit_is_marked_by_the_word_or_the_syllable(before, after, taken, put):
    old, new = html.highlighted(before, after)
    assert (Parsed(old).text, Parsed(new).text) == (before, after)
    assert f">{taken}</del>" in old
    assert f">{put}</ins>" in new
