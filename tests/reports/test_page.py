import os
import shutil
import struct

import pytest
from tensorboardX.proto.event_pb2 import Event

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.reports.cautions import kept_starts
from ctd_jax.reports.charts import line_chart, round_ticks
from ctd_jax.reports.spread import confidence_interval, score_range
from ctd_jax.runs.board import write_events
from ctd_jax.runs.folder import RunFolder
from helpers import ODD_NAME


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    quiet = ("background-networking", "component-update", "sync", "quic", "gpu", "dev-shm-usage")
    flags = ["--headless", "--no-first-run", "--window-size=1300,900", *(f"--disable-{name}" for name in quiet)]
    for flag in [
        *flags,
        f"--user-data-dir={tmp_path_factory.mktemp('browser')}",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def texts(browser, selector):
    return [element.text for element in browser.find_elements("css selector", selector)]


@pytest.mark.slow
def test_a_runs_report_shows_everything_offline_and_keeps_names_as_text(browser, drawn_run):
    browser.get((drawn_run / "report.html").as_uri())
    acc = RunFolder(drawn_run).results()["regimes"]["D"]["acc"]
    assert texts(browser, "#results td")[0].startswith(f"{sum(acc) / 2:.3f} ± ")
    assert "{:z.3f} to {:z.3f}".format(*confidence_interval(acc, (0, 1))) in texts(browser, "#results td")[0]
    widths = browser.execute_script("return [...document.images].map(image => image.naturalWidth)")
    assert len(widths) > 50 and set(widths) == {16}
    assert {"right", "wrong"} <= set(texts(browser, "#rounds td:last-child"))
    assert len(texts(browser, "#curves polyline")) == 4 * 2 and len(texts(browser, "#codebook svg")) == 4
    assert f"colour={ODD_NAME}" in texts(browser, "#codebook text") and texts(browser, "i, script") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert browser.get_log("browser") == []


@pytest.mark.slow
def test_a_report_says_where_a_run_fails_and_what_it_was_warned_of(browser, drawn_run, patches_run):
    browser.get((drawn_run / "report.html").as_uri())
    rounds = ctd_jax.read_transcript(drawn_run, "CtD-ZS")
    for name, shares in (
        ("concept", rounds.explode("phrase").groupby("phrase").correct.mean()),
        ("phrase", rounds.groupby(rounds.phrase.str.join(", ")).correct.mean()),
    ):
        names, cells = (texts(browser, f".by-{name} td:nth-child({place})") for place in (1, 2))
        shown = {own: float(cell.split()[0]) for own, cell in zip(names, cells, strict=True) if cell != "–"}
        assert shown == pytest.approx(shares.to_dict(), abs=6e-4)
    assert all(
        texts(browser, selector) for selector in (".choices img", ".confusions img", "#rounds span.wrong", ".scale")
    )
    chance = RunFolder(drawn_run).results()["regimes"]["D"]["acc_chance"][0]
    assert f"chance {chance:.2f}" in texts(browser, "#results td")[0] and "paper" not in texts(browser, "#results")[0]
    assert texts(browser, "dt") == texts(browser, ".scores tr:first-child")[0].split()[1:]
    browser.get((patches_run[1] / "report.html").as_uri())
    assert texts(browser, ".disputed .name")[0] == "day17/3.png"
    assert "chance 0.06" in next(row for row in texts(browser, ".scores tr") if "(single ACC)" in row)
    assert any("only 2 phrases are held out" in text for text in texts(browser, ".warning"))


@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 1300])
def test_a_report_opens_with_a_verdict_and_contents_and_fits_the_window(browser, width, drawn_run, smoke_run):
    metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    for run in (drawn_run, smoke_run[0]):
        browser.get((run / "report.html").as_uri())
        assert texts(browser, "h1 + p")[0].startswith("In CtD") and "where chance is" in texts(browser, "h1 + p")[0]
        links = [link.get_dom_attribute("href") for link in browser.find_elements("css selector", "nav a")]
        assert links == [f"#{one.get_dom_attribute('id')}" for one in browser.find_elements("tag name", "section")]
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        right = browser.execute_script("return document.querySelector('.scores').getBoundingClientRect().right")
        assert right < 1300
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_stage_that_kept_its_start_is_named(smoke_run):
    results = smoke_run[1] | {"selected_step": {"D": [40, 40], "CtD": [10, 0]}}
    assert [text.partition(":")[0] for text in kept_starts(results)] == ["COMPOSE kept step 0 in seed 1"]


@pytest.mark.slow
def test_folders_compare_side_by_side(browser, drawn_run, smoke_run, tmp_path):
    assert main(["report", str(smoke_run[0]), str(drawn_run), f"--out={tmp_path / 'both.html'}"]) == 0
    browser.get((tmp_path / "both.html").as_uri())
    assert "world thing custom" in texts(browser, "#differences tr")
    assert "paper" not in texts(browser, "#results")[0]
    left, right = (element.rect for element in browser.find_elements("css selector", "#curves .runs > div"))
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]


@pytest.mark.slow
def test_a_report_draws_problems_and_stands_beside_one_of_ctd(browser, raven_run, smoke_run, tmp_path):
    browser.get((raven_run / "report.html").as_uri())
    shown = RunFolder(raven_run).gallery("ID")["rounds"]
    assert texts(browser, ".panel.answer text") == [" ".join(map(str, one["rows"][2][2])) for one in shown]
    assert len(texts(browser, ".panel")) == 4 * (8 + 8) and len(texts(browser, ".panel.mistake")) == 2
    dots = browser.find_element("css selector", ".panel").find_elements("css selector", "circle")
    assert len(dots) == shown[0]["rows"][0][0][0] and len(texts(browser, ".likeliest tr")) == 1 + 7
    assert "chance 0.12" in texts(browser, "#results td")[0] and browser.get_log("browser") == []
    assert main(["report", str(raven_run), str(smoke_run[0]), f"--out={tmp_path / 'both.html'}"]) == 0


def test_a_run_with_the_papers_protocol_has_its_figures_in_the_report(smoke_run, tmp_path, monkeypatch):
    monkeypatch.setattr("ctd_jax.reports.protocol.LEAST_ROUNDS", 100)
    assert main(["report", str(smoke_run[0]), f"--out={tmp_path / 'a.html'}"]) == 0
    assert "paper 0.25" in (tmp_path / "a.html").read_text("utf-8")


def test_the_interval_is_students():
    assert confidence_interval([1, 2, None, 3, 4, 5]) == pytest.approx((1.0368, 4.9632), abs=1e-4)
    assert confidence_interval([1, None]) is None


def test_chart_geometry():
    assert round_ticks([0.3, 4.4]) == [0, 1, 2, 3, 4, 5] and round_ticks([-30, 70]) == [-40, -20, 0, 20, 40, 60, 80]
    chart = line_chart({"a": [(0, None), (50, 1.0), (100, 0.5)], "diverged": [(0, None)]})
    assert chart["lines"] == {"a": "147.0,10.0 250.0,70.0", "diverged": ""}


def events(folder):
    for path in sorted(folder.iterdir()):
        content = path.read_bytes()
        while content:
            (size,) = struct.unpack("<Q", content[:8])
            if (event := Event.FromString(content[12 : 12 + size])).summary.value:
                yield event
            content = content[16 + size :]


def test_tensorboard_gets_the_curves_and_no_point_twice(smoke_run, tmp_path):
    rows = [row for row in RunFolder(smoke_run[0]).curves("decompose") if row["seed"] == 1]
    logged = list(events(smoke_run[0] / "tensorboard/decompose/seed-1"))
    assert [event.step for event in logged] == [0] * 3 + [20] * 5 + [40] * 5
    last = {value.tag.removeprefix("decompose/"): value.simple_value for own in logged for value in own.summary.value}
    assert last | {"seed": 1, "step": 40} == pytest.approx(rows[-1])
    for count in (2, 1, 3):
        write_events(tmp_path, "a", [{"seed": 0, "step": step, "loss": "1"} for step in range(count)])
    assert [event.step for event in events(tmp_path / "a/seed-0")] == [0, 1, 2]


def test_an_interval_stays_within_its_scores_range():
    assert confidence_interval([0.9, 1.0], score_range("acc")) == pytest.approx((0.3147, 1), abs=1e-4)
    assert confidence_interval([0.0, 0.1], score_range("cbm"))[0] == 0
    assert confidence_interval([0.0, 0.1], score_range("topsim"))[0] == pytest.approx(-0.5853, abs=1e-4)
