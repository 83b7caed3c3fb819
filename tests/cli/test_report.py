"""The text in report.png. Matplotlib warns of every box that it draws, and here a warning is an error."""

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

import minstats as ms
from minstats.cli.report import Results, Scored, View, draw_report, fonts
from minstats.cli.report.captions import LONGEST, distinct_names, width

pytestmark = pytest.mark.filterwarnings("error")
HISTORY = [{"epoch": 1, "loss": 1, "validation_loss": 1, "validation_score": 0.5}]


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    """The font files of the system: none, unless a test adds one."""
    files = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: files)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    return files


@pytest.fixture
def texts(monkeypatch):
    """Every text of the figures that were saved."""
    found, save = [], Figure.savefig

    def savefig(figure, *arguments, **keywords):
        save(figure, *arguments, **keywords)
        found.extend(text.get_text().strip() for text in figure.findobj(Text))

    monkeypatch.setattr(Figure, "savefig", savefig)
    return found


def make_font(path, characters):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((400, 700))
    pen.lineTo((800, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "mark"], pen.glyph())
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(character): "mark" for character in characters})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (800, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": path.stem, "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


def draw(task, classes, name="pets", channels=("a", "b")):
    clouds = list(np.random.default_rng(0).normal(size=(len(classes), len(classes), 2)))
    labels = np.array(classes) if task == "classify" else [np.array(classes)] * len(classes)
    confusion = np.eye(len(classes), dtype=int).tolist()
    metrics = {"classes": classes, "confusion": confusion, "headline": "accuracy"}
    draw_report(
        name,
        ["score"],
        task,
        HISTORY,
        metrics,
        Results(list(map(Scored, classes, clouds, labels, labels, [0] * len(classes))), View(channels)),
    )


@pytest.mark.parametrize("task", ["classify", "segment"])
def test_names_without_a_font_are_numbered_and_the_key_is_given(texts, task):
    with pytest.warns(ms.MinstatsWarning, match="#2 狗, #3 猫$"):
        draw(task, ["ёж", "狗", "猫"], name="動物", channels=["é", "長"])
    assert {"ёж", "#2", "#3", "score", "é", "channel 2"} <= set(texts)
    assert not set("狗猫動物長") & set("".join(texts))


def test_names_are_drawn_in_a_font_that_has_them(texts, installed, tmp_path):
    (tmp_path / "broken.ttf").write_text("not a font")
    installed += [str(tmp_path / "broken.ttf"), make_font(tmp_path / "Pets.ttf", "狗猫")]
    installed += [make_font(tmp_path / "Words.ttf", "動物長")]
    draw("classify", ["狗", "猫"], name="動物", channels=["é", "長"])
    assert {"狗", "猫", "動物: score", "長"} <= set(texts)


def test_a_font_of_boxes_does_not_count(installed, tmp_path):
    installed.append(make_font(tmp_path / "LastResort.ttf", "猫"))
    assert not fonts.Fonts(["猫"]).can_draw("猫")


@pytest.mark.parametrize("can_shape", [False, True])
def test_joining_scripts_need_shaping_as_well_as_a_font(installed, tmp_path, monkeypatch, can_shape):
    names = ["कुत्ता", "قطة", "חתול"]
    installed.append(make_font(tmp_path / f"Joined{can_shape}.ttf", "".join(names)))
    monkeypatch.setattr(fonts, "CAN_SHAPE", can_shape)
    assert list(map(fonts.Fonts(names).can_draw, names)) == [can_shape] * 3


def test_long_names_keep_the_part_that_differs(texts):
    draw("classify", ["Quercus_robur_subspecies_A", "Quercus_robur_subspecies_B"])
    assert {"Quercus_ro…ubspecies_A", "Quercus_ro…ubspecies_B"} <= set(texts)


@pytest.mark.parametrize(
    "names",
    [
        [f"{'a' * 30}{middle}{'z' * 30}" for middle in "123"],
        ["a b", "a\nb", "a  b", "a\u200b b", " "],
        ["\u00e9", "e\u0301"],
        ["#2", "?", "#1"],
        ["長" * 20 + "一", "長" * 20 + "二"],
    ],
)
def test_no_two_captions_are_alike(names):
    captions, numbered = distinct_names(names, lambda text: text != "?", "#")
    assert len(set(captions)) == len(names) and all(0 < width(caption) <= LONGEST for caption in captions)
    assert all(name == names[n - 1] and captions[n - 1].split()[0] == f"#{n}" for n, name in numbered.items())


@pytest.mark.parametrize(("offset", "scale"), [(5412340, 1), (0, 1e160), (0, 1e-160), (0, 1e300), (1e15, 1)])
def test_numbers_of_any_size_can_be_told_apart(texts, offset, scale):
    true = offset + scale * np.array([1, 1.5, 2, 3])
    clouds = list(np.random.default_rng(0).normal(size=(4, 5, 2)))
    draw_report(
        "t",
        ["score"],
        "regress",
        HISTORY,
        {"headline": "r2"},
        Results(list(map(Scored, "abcd", clouds, true, true + scale / 4, [0, 0, 2, 1])), View("ab")),
    )
    titles = [text[2:].removesuffix(")").split("\n(true: ") for text in texts if "(true: " in text]
    shown = (np.array(titles, dtype=float) - offset) / scale
    np.testing.assert_allclose(shown, np.c_[true + scale / 4 - offset, true - offset] / scale, atol=0.11)
