"""report.html, as headless Chromium shows it."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

BROWSER_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1280,900"
)
HOSTILE = "</script><!--<script>document.title='taken'</script><img src=x onerror=alert(1)>\"'&amp;{{{data}}}"

# For each chart, how many pixels of its plotting area have a strong colour, which grid and text lack.
COLOURED_PIXELS = """
return Object.fromEntries([...document.querySelectorAll("canvas")].map((canvas) => {
  const { left, top, width, height } = Chart.getChart(canvas).chartArea;
  const { data } = canvas.getContext("2d").getImageData(left, top, width, height);
  let coloured = 0;
  for (let at = 0; at < data.length; at += 4) {
    const [red, green, blue, opacity] = data.subarray(at, at + 4);
    coloured += opacity > 128 && Math.max(red, green, blue) - Math.min(red, green, blue) > 80;
  }
  return [canvas.ariaLabel, coloured];
}));
"""


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, run):
        """Opens a copy that lies alone in its folder."""
        alone = run.out / "elsewhere"
        alone.mkdir()
        shutil.copy(run.out / "report.html", alone)
        self.browser.get((alone / "report.html").as_uri())

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
        return self.browser.execute_script(script, selector)

    def filter(self, words):
        """Types into the filter, and returns the names in the table."""
        self.find("#filter").send_keys(Keys.CONTROL + "a" + Keys.NULL, Keys.DELETE, words)
        return self.texts("#cases td.name")

    def drawn_charts(self):
        return {title for title, pixels in self.browser.execute_script(COLOURED_PIXELS).items() if pixels > 10}


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in BROWSER_FLAGS.split() + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def page(browser):
    """The console must stay free of errors. A request for any other file would be one."""
    yield Page(browser)
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


@pytest.fixture
def report_of(heapstress, tmp_path):
    """Has `heapstress report` write the page for a given result."""

    def report(**result):
        (tmp_path / "given").mkdir(exist_ok=True)
        (tmp_path / "given/result.json").write_text(json.dumps({"format": 1, "complete": True, **result}))
        return heapstress("report", "given", expect=2)

    return report


def test_charts_are_drawn_and_the_filter_works(heapstress, page):
    run = heapstress("stress", "gc-old", "eden-fill", "-Xmx32m", "-Xmn2m", "-t", 2, "--iterations", 30, "--seed", 1)
    page.open(run)
    assert page.texts("nav a") == ["Cases", "Charts"]
    for name, case in run.cases.items():
        Select(page.find("#charts select")).select_by_visible_text(f"{name} · g1 · passed")
        assert page.drawn_charts() >= {
            "Heap occupancy",
            "Pauses",
            "Region map",
            "Pause distribution",
            "Minimum mutator utilisation",
            "Phases by worker",
        }
        pauses = (run.out / case["files"]["gc_log"]).read_text().count(" Pause ")
        assert page.texts(".figures dd")[0] == f"{pauses:,}"
    assert page.filter("EDEN g1") == ["eden-fill"]
    assert page.filter("no such case") == []
    assert page.filter("") == ["gc-old", "eden-fill"]


def test_each_run_of_a_test_has_its_charts_and_going_back_keeps_the_page_true(heapstress, page, tmp_path):
    actions = [f"@run stress eden-fill -t 1 -Xmx16m -iterations {rounds}\n" for rounds in (20, 60)]
    (tmp_path / "x.test").write_text("@test\n@key thrice\n" + "".join(actions))
    run = heapstress("run", "x.test")
    page.browser.get((run.out / "report.html").as_uri())
    logs = [(run.out / run.case["files"][role]).read_text().count(" Pause ") for role in ("gc_log.1", "gc_log")]

    def shown():
        chosen = Select(page.find("#charts select")).first_selected_option.text
        return chosen.split(" · ")[1], int(page.texts(".figures dd")[0])

    expected = [("run 1 of 2", logs[0]), ("run 2 of 2", logs[1])]
    assert shown() == expected[0] and "run 1 of the 2" in page.find("#charts .notice").text
    Select(page.find("#charts select")).select_by_index(1)
    assert shown() == expected[1] and page.filter("thrice") == ["x.test"]
    page.find("tr.case").click()
    assert {"Run 1", "Run 2"} <= set(page.texts("tr.opened span.muted"))
    assert "collections" not in page.texts("tr.opened dt") and not page.find(".counts dl").is_displayed()

    page.filter("nothing like it")
    (run.out / "log.txt").write_text("as a log is shown")
    page.browser.execute_script("location.href = 'log.txt'")
    WebDriverWait(page.browser, 60).until(lambda browser: "as a log is shown" in browser.page_source)
    page.browser.back()
    assert shown() in expected
    assert bool(page.find("#filter").get_attribute("value")) == (page.texts("#cases td.name") == [])


def test_trends_say_what_they_cannot_judge_and_a_fix_when_it_was_last_seen(report_of, page):
    cases = [{"id": name, "verdict": name, "counts": {"runs": 2}} for name in ("passed", "failed")]
    points = [{"night": f"2026-03-0{day}T02:00:00Z", "value": day} for day in (1, 3, 8)]
    fixed = {"signature": "old", "state": "fixed", "first_seen": "2026-01-01T00:00:00Z", "last_seen": "2026-02-02T00:00:00Z"}
    trend = {"case_id": "passed", "measure": "longest_pause_ms", "points": points}
    page.open(report_of(nightly=True, cases=cases, failures=[fixed], trends=[trend]))
    text = page.find("#trends").text
    assert "too few nights" in text and "No change" not in text and "without a value: failed" in text
    assert "tonight 8 ms; mean of the 2 before, 2 ms" in text
    assert page.texts(".failure.fixed .summary") == ["last seen 2026-02-02 00:00 UTC"]


def test_flaky_sharded_and_waived_runs_say_so(heapstress, page, build, tmp_path):
    (tmp_path / "a.sh").write_text(f"# @test\n! mkdir '{tmp_path}/once'\n")
    page.open(heapstress("run", "a.sh", "--retries", 1, "--shard", "1/1", expect=2))
    assert page.texts(".failure .badge")[0] == "flaky" and "shard 1/1" in page.find("header").text
    assert "No charts" in page.find(".failure").text
    faulty = build / "lib/heapstress/faulty/size-equals-alignment.so"
    page.open(heapstress("certify", faulty, "--only", "alignment", "--allow", "misaligned", "--seed", 1, expect=1))
    assert "misaligned (" in page.find("#answer").text and "waived" in page.texts("#certificate .badge")


def test_a_damaged_recording_is_named(heapstress, page):
    run = heapstress("stress", "eden-fill", "--iterations", 50)
    os.truncate(run.out / run.case["files"]["jfr"], 1000)
    page.open(heapstress("report", run.out))
    assert "could not be read" in page.find("#charts .notice").text


def test_a_malloc_library_has_its_footprint_and_certificate(heapstress, page, build):
    run = heapstress("certify", build / "lib/heapstress/faulty/size-equals-alignment.so", "--only", "A2,A8", "--seed", 1, expect=2)
    page.open(run)
    assert page.texts("nav a") == ["Failures", "Certificate", "Cases", "Charts"]
    assert "misaligned" in page.texts("#failures .finding h3")
    requirements = json.loads((run.out / "certificate.json").read_text())["requirements"]
    requirements.sort(key=lambda each: int(each["name"].split()[0][1:]))
    assert page.texts("#certificate td b") == [requirement["name"] for requirement in requirements]
    assert page.texts("#certificate .badge") == [each["status"] for each in requirements]
    assert page.texts("#answer .badge") == ["Not certified"] and page.find("#answer").rect["y"] < 200
    assert len(page.texts("#answer li")) == len(page.texts(".failure")) == 1
    (broken,) = [row for row in page.browser.find_elements(By.CSS_SELECTOR, "#certificate tr") if "broken" in row.text]
    assert broken.find_element(By.TAG_NAME, "a").text.endswith(".c")
    broken.find_element(By.TAG_NAME, "button").click()
    assert set(page.texts("#cases td.name")) == {case for each in requirements if each["status"] == "broken" for case in each["cases"]}
    page.find("tr.case").click()
    assert [name.lower() for name in page.texts("tr.opened dt, #charts dt")].count("peak resident") == 1
    longest = max(run.cases.values(), key=lambda case: case["seconds"])
    Select(page.find("#charts select")).select_by_visible_text(
        f"{longest['id']} · size-equals-alignment.so · {longest['verdict']}"
    )
    assert page.drawn_charts() == {"Resident against live bytes"}


def test_the_name_and_output_of_a_test_stay_text(heapstress, page, tmp_path):
    name = "<!--<script>/a</script><img src=x onerror=alert(1)>.sh"
    script = tmp_path / "suite" / name
    script.parent.mkdir(parents=True)
    script.write_text(f"# @test\ncat <<'END'\n{HOSTILE}\nEND\nprintf '\\033\\377'; exit 1\n")
    run = heapstress("run", "suite", "--env", f"WORDS={HOSTILE}", expect=2)
    page.open(run)
    assert page.texts("#failures summary b") == page.filter("</script>") == [name]
    assert page.texts("#failures .output") == [HOSTILE + "\n␛\ufffd"]
    assert page.texts("#failures .command pre") == [run.case["rerun"]]
    assert page.texts("header code") == [run.result["command_line"]]
    assert page.texts("img") == [] and len(page.texts("script")) == 3


def test_a_night_shows_each_failure_once_with_its_evidence_and_trends(report_of, page):
    stacks = [{"thread": name, "frames": [{"function": HOSTILE, "file": "walk.cpp", "line": 7}]} for name in "ab"]
    finding = {"kind": "lost", "message": HOSTILE, "stacks": stacks, "steps": [HOSTILE, "check"], "signature": HOSTILE}
    case = {"id": HOSTILE, "allocator": HOSTILE, "verdict": "failed", "counts": {"runs": 4000, "failed_runs": 1000}, "findings": [finding]}
    group = {"signature": HOSTILE, "state": "new", "hits": 1000, "attempts": 4000, "case_id": HOSTILE}
    group.update(cases=[HOSTILE], rerun=HOSTILE)
    points = [{"night": f"2026-03-0{day}T02:00:00Z", "value": day * day} for day in range(1, 8)]
    trend = {"case_id": HOSTILE, "measure": "longest_pause_ms", "points": points, "change": "worse"}
    page.open(report_of(nightly=True, cases=[case], failures=[group], trends=[trend]))
    assert page.texts("nav a") == ["Failures", "Cases", "Trends"]
    assert page.texts(".failure > summary > *")[:3] == ["new", HOSTILE, "1,000 of 4,000 runs (25%)"]
    assert page.texts(".failure .message") == page.texts(".failure .command pre") == [HOSTILE]
    assert page.texts(".finding summary") == ["Stack of a, b"]
    assert page.texts(".failure li") == [HOSTILE + "  walk.cpp:7", HOSTILE, "check"]
    assert page.drawn_charts() == {"Longest pause"} and page.texts("#trends .badge") == ["worse"]
    assert page.texts("img") == [] and len(page.texts("script")) == 3


def test_the_summary_of_a_crash_says_where_it_was(report_of, page):
    frames = [{"function": name} for name in ("abort", "verify", "pause")]
    finding = {"kind": "crash", "message": "SIGABRT", "stacks": [{"thread": "main", "frames": frames}]}
    page.open(report_of(cases=[{"id": "one", "allocator": "g1", "verdict": "crashed", "findings": [finding]}]))
    assert page.texts("#cases td.prose") == ["crash: SIGABRT in verify < pause"]


def test_ten_thousand_cases_are_all_within_reach(report_of, page):
    frames = [{"function": f"frame_{depth}", "file": "heap.cpp", "line": depth} for depth in range(1, 9)]
    finding = {"kind": "stale-edge", "message": "a slot holds another object " * 20, "stacks": [{"frames": frames}]}
    cases = [
        {"id": f"gc/stress/TestWithALongName{number:05}.cpp#variant", "allocator": "g1", "seed": str(2**64 - 1)}
        | {"seconds": number, "verdict": "passed", "counts": {"allocations": 9_000_000, "young": 61}}
        for number in range(10_000)
    ]
    for case in cases[9::10]:
        case.update(verdict="failed", findings=[finding], output="a line\n" * 500, rerun=f"heapstress run {case['id']}")
    run = report_of(cases=cases)
    assert (run.out / "report.html").stat().st_size < 10_000_000
    page.open(run)
    assert page.find("#matches").text == "10,000 of 10,000"
    assert len(page.texts("*")) < 2000
    assert set(page.texts("#cases .badge")) == {"failed"}
    assert page.filter("name09998") == [cases[9998]["id"]]
    assert page.filter("name09999") == [cases[9999]["id"]]
    page.find("tr.case").click()
    assert page.texts("tr.opened .command pre") == [cases[9999]["rerun"]]
    page.filter("")
    Select(page.find("#verdict-filter")).select_by_value("passed")
    assert page.find("#matches").text == "9,000 of 10,000"
    page.find("th.number button").click()
    assert page.texts("#cases td.name")[0] == cases[9998]["id"]
