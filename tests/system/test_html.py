"""The pages of `plan --html` and `analyze --html`, in a real browser."""

import shutil

import pytest

from harness import nodes, ringside_json, write_cluster

HOME, RIGHT = "\ue011", "\ue014"  # as WebDriver spells these keys
HOSTILE = ["</script><script>document.title='run'</script>", "<!--<script>", "/* data */",
           '"><img src=x onerror="document.title=1">', "__proto__", "a&amp;b\u2028"]


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    driver = shutil.which("chromedriver") or pytest.skip("chromium-driver is not installed")
    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1280,900",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"):
        options.add_argument(flag)
    with webdriver.Chrome(service=webdriver.chrome.service.Service(driver),
                          options=options) as chrome:
        yield chrome
        assert chrome.get_log("browser") == []


@pytest.fixture
def show(browser, tmp_path):
    """Opens a command's page, and returns its report."""
    def show(command, members, *options, stdin="", **settings):
        file = write_cluster(tmp_path / "ring.json", members, partitions=2048, **settings)
        report = ringside_json(command, file, "--html", tmp_path / "page.html", *options,
                               stdin=stdin)
        browser.get((tmp_path / "page.html").as_uri())
        assert browser.get_log("browser") == []
        return report
    return show


def each(browser, selector, expression="e.textContent"):
    return browser.execute_script(
        f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})", selector)


def percent(text):
    return pytest.approx(float(text.rstrip("%")) / 100, rel=0.006)


@pytest.mark.parametrize("count", [4, 1000])
def test_a_plan_is_legible_and_shows_its_figures(browser, show, store, count):
    store.apply(nodes(count - 1, 2), replicas=2, vnodes=16)
    report = show("plan", nodes(count, 2), "--store", store, replicas=2, vnodes=16)
    assert report["copies_moved"] == percent(*each(browser, ".headline"))
    assert each(browser, ".arc", "1") and each(browser, "path.moved", "e.getBBox().width")[0] > 100
    heights = each(browser, "svg.bars", "[...e.querySelectorAll('.bar')].map(b => "
                                        "b.height.baseVal.value)")[0]
    fair = each(browser, ".bar", "e.y.baseVal.value + e.height.baseVal.value")[0] - each(
        browser, ".fair", "e.y1.baseVal.value")[0]
    assert sorted(height / fair for height in heights) == pytest.approx(
        sorted(node["after"]["over_fair"] for node in report["by_node"]), rel=1e-4)

    boxes = each(browser, "svg text", "e.getBoundingClientRect().toJSON()")
    assert all(box["height"] >= 10 for box in boxes)
    assert not [(a, b) for i, a in enumerate(boxes) for b in boxes[:i]
                if a["left"] < b["right"] and b["left"] < a["right"]
                and a["top"] + 2 < b["bottom"] and b["top"] + 2 < a["bottom"]]
    assert each(browser, "html", "e.scrollWidth <= e.clientWidth") == [True]
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_the_slider_and_switches_show_the_reports_figures(browser, show):
    report = show("analyze", nodes(4), "--remove", "n1")
    rows = {row["strategy"]: row for row in report["strategies"]}

    def press(value):
        browser.find_element("css selector", f"button[value={value}]").click()

    for change, bars in ("join", 5), ("leave", 3):
        press(change)
        assert [rows[name]["changes"][change]["copies_moved"] for name in ("ring", "hash % N")] == [
            percent(text) for text in each(browser, ".headline")]
        assert len(each(browser, ".bar")) == 2 * bars
    press("jump")
    assert each(browser, ".guard") == [rows["jump"]["changes"]["leave"]["error"]]

    press("none")
    slider = browser.find_element("id", "vnodes")
    slider.send_keys(HOME)
    for row in report["sweep"][:4]:
        assert each(browser, "output") == [str(row["vnodes"])]
        assert each(browser, ".headline")[0] == "%.3f×" % row["balance"]["copies"]["max_over_fair"]
        assert len(each(browser, ".arc")) == row["tokens"] + 1  # one range wraps
        slider.send_keys(RIGHT)


@pytest.mark.parametrize("command", [["plan"], ["analyze", "--trace", "-"]])
def test_names_stay_text(browser, show, command):
    members = [{"id": name, "zone": name} for name in HOSTILE]
    show(command[0], members, *command[1:], name=HOSTILE[0], stdin="<img/src=x>\n")
    assert set(HOSTILE) <= set(each(browser, "td"))
    assert HOSTILE[0] in browser.title
    assert len(each(browser, "script, img")) == 2


@pytest.mark.parametrize("command", ["plan", "analyze"])
def test_an_empty_ring_has_a_page(browser, show, command):
    show(command, [])
    assert each(browser, "svg.ring", "1")
