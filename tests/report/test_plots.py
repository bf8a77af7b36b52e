"""What every plot gets from `figure`, and how pages show it."""

import base64
import io
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from helpers import cases
from PIL import Image

import outbreaklab
from outbreaklab.report import fonts
from outbreaklab.report.pictures import Picture
from outbreaklab.report.ranking import best_score
from outbreaklab.report.scores import plot_scores
from outbreaklab.report.style import figure


def drawn(label, panels=1):
    with figure(Path("plot.png"), "Cases", panels) as axes:
        for axis in axes:
            axis.plot([0, 1, 0, 1], label="observed")
            axis.set(title=label, ylabel="admissions")
        axes[0].legend()
    return axes[0].figure


def ink(image):
    return np.asarray(image.convert("L")) < 128


@pytest.fixture
def no_system_fonts(monkeypatch):
    monkeypatch.setattr(fonts.font_manager, "findSystemFonts", list)
    fonts.families_for.cache_clear()
    yield
    fonts.families_for.cache_clear()


def test_japanese_is_drawn_on_a_machine_without_fonts(no_system_fonts):
    canvas = drawn("東京都")
    with canvas.styled() as caught:
        canvas.canvas.draw()
    assert not fonts.missing_letters(warning.message for warning in caught)
    assert canvas.get_suptitle() == "Cases"


def test_a_plot_says_when_no_font_has_its_letters(no_system_fonts):
    assert "Install the Noto fonts" in drawn("กรุงเทพ").get_suptitle()


def test_the_legend_covers_no_panel():
    canvas = drawn("north", panels=5)
    (legend,) = canvas.legends
    assert not any(axis.get_legend() for axis in canvas.axes)
    assert not any(legend.get_window_extent().overlaps(a.get_tightbbox()) for a in canvas.axes)


def test_panels_are_cut_apart_between_their_labels():
    drawn("A very long name of a health and social care trust in the north", panels=5)
    html = BeautifulSoup(Picture.of(Path("plot.png")).html, "html.parser")
    sources = [image["src"].partition(",")[2] for image in html.select("img[alt=Plot]")]
    panels = [ink(Image.open(io.BytesIO(base64.b64decode(source)))) for source in sources]
    assert (html.figcaption.get_text(), len(html.select("img[alt=legend]"))) == ("Cases", 1)
    assert [panel.sum() for panel in panels] == pytest.approx([panels[0].sum()] * 5, rel=0.1)
    assert not any(panel[[0, -1]].any() or panel[:, [0, -1]].any() for panel in panels)


def test_a_plot_without_a_layout_is_shown_whole():
    Image.new("RGB", (900, 300), "red").save("old.png")
    (image,) = BeautifulSoup(Picture.of(Path("old.png")).html, "html.parser").select("img")
    assert image["width"] == "900"


def test_a_rankings_direction_is_read_from_its_table():
    table = pd.DataFrame({"score": [1.0, 2.0, 0.1, 0.2], "rank": [1, 2, 1, 2]})
    assert best_score(table) == "lowest"
    assert best_score(table.assign(score=-table["score"])) == "highest"


@pytest.mark.parametrize(("scale", "freq"), [(1e-4, "W-SAT"), (1, "D"), (1e7, "ME")])
def test_a_tall_fan_chart_has_room_for_every_label(scale, freq):
    places = [
        f"{'Health and social care trust of the far north ' * (n == 2)}{n}" for n in range(40)
    ]
    rows = cases(40, places, freq).eval("value = value * @scale")
    canvas = outbreaklab.forecast(rows, model="baseline").plot()
    canvas.savefig("fans.png")
    boxes = [own.get_tightbbox() for own in (*canvas.texts, *canvas.axes, *canvas.legends)]
    assert len(boxes) == 42
    assert not any(one.fully_overlaps(other) for one, other in combinations(boxes, 2))
    assert all(canvas.bbox.contains(*box.p0) and canvas.bbox.contains(*box.p1) for box in boxes)


def test_a_figure_that_the_user_saves_has_the_fonts_too(no_system_fonts):
    canvas = outbreaklab.forecast(cases(locations=["東京都"]), model="baseline").plot()
    canvas.savefig("fans.png")
    with canvas.styled() as caught:
        canvas.draw_without_rendering()
    assert not fonts.missing_letters(warning.message for warning in caught)


def test_every_panel_draws_a_model_as_the_legend_does(monkeypatch):
    drawn = []
    monkeypatch.setattr(
        "outbreaklab.report.style._Figure.write", lambda self, *_: drawn.append(self)
    )
    tried = outbreaklab.backtest(cases(), ["seasonal_naive", "stf", "ridge"], folds=4)
    assert tried.leaderboard["model_id"][0] != "seasonal_naive"
    plot_scores(tried.tables, tried.scores, "wis", "", Path("scores.png"))
    looks = [
        {line.get_label(): line.get_color() for line in axis.lines if line.get_label()[0] != "_"}
        for axis in drawn[0].axes[:3]
    ]
    assert looks[0] == looks[1] == looks[2] and len(set(looks[0].values())) == 4


@pytest.mark.parametrize("header", ["location_name", "Location Name"])
def test_charts_call_locations_by_their_names(header):
    rows = cases(30, ["01", "06", "72"])
    rows[header] = rows["location"].map({"01": "Alabama", "06": "California"})
    for made in (
        outbreaklab.backtest(rows, "baseline", folds=2),
        outbreaklab.forecast(rows, model="baseline"),
    ):
        assert [axis.get_title() for axis in made.plot().axes] == ["Alabama", "California", "72"]
