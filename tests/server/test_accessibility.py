"""axe-core on every page: light and wide, then dark and as narrow as a phone."""

from contextlib import closing
from urllib.parse import urlsplit

import httpx2
import onnx
import pytest
from axe_playwright_python.sync_playwright import Axe
from starlette.routing import Match

from gate.pages.story import Story
from opverdict.fleet.protocol import WorkerStatus
from opverdict_app.fleet.store import record_status
from support.comparisons import stored
from support.house import open_house
from support.records import case
from timing.clocked import Clocked

LOOKS = {
    "light-wide": {"color_scheme": "light", "viewport": {"width": 1280, "height": 800}},
    "dark-narrow": {"color_scheme": "dark", "viewport": {"width": 375, "height": 700}},
}
WRONG = "test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask_causal"
MODEL = """<ir_version: 10, opset_import: ["": 24, "vendor": 1]>
    g (float[3] x) => (float[3] y) { a = Abs(x) b = Swish(a) y = vendor.Magic(b) }"""

# Searches keep the longest tables short, since axe takes seconds for each thousand cells.
ON_REAL_RUNS = [
    "/?q=op:Attention,Conv,Cast,Resize,Xor",
    "/search?q=op:Attention+is:different",
    "/columns?run=1",
    "/operators/Swish",
    "/runs",
    "/runs/1?q=op:Attention,Resize+cpu:wrong",
    f"/case?run=1&name={WRONG}",
    "/diff",
    "/diff?base=3&head=4&q=op:Attention",
    "/backend?name=cpu@1.23.2",
    "/trends",
    "/badges",
    "/model",
    "/docs",
    "/sign-in",
]
ON_MADE_UP_CHECKS = [
    "/checks",
    "/checks/2",
    "/backend?name=cpu",
    "/checks/2/cases",
    "/regressions/cases?ids=1-2",
    "/timeline",
    "/regressions",
    "/alerts",
    "/workers",
    "/comparisons",
    "/comparisons/1",
    "/speed",
    "/timings?run=13&case=small",
    "/diff?base=10&head=13",
]
REFUSED = ["/runs/999", "/?q=opset:new"]


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    with open_house(tmp_path_factory.mktemp("checks")) as house:
        story = Story(house)
        story.commit("c1", backends=("cpu", "cuda"))
        story.cases = [*story.cases, case("cos", ["Cos"])]
        story.commit("c2", "c1", failing=["abs", "abs_int", "cos"], flaky=["add"])
        story.commit("c3", "c2", failing=["abs", "cos"])
        story.broken("cuda", "no driver")
        story.finished("tract")
        clocked = Clocked(house.database)
        runs = [clocked.timed(ms, 20, 5) for ms in (2, 2, 2, 3, 3, 3)]
        assert runs[0] == 10
        clocked.timed(1, 40, "wrong", backend="cuda")
        served = [{"name": "cpu", "slots": 2}, {"name": "cuda", "slots": 1, "fault": "no canary"}]
        with house.database.write() as connection:
            record_status(connection, WorkerStatus(id="one", host="one", version="1", backends=served))
        stored(house.database)
        yield house


@pytest.fixture(scope="module")
def addresses(house, new_cli, real_url):
    upload = {"file": ("net.onnx", onnx.parser.parse_model(MODEL).SerializeToString())}
    model = httpx2.post(f"{real_url}/model", files=upload, timeout=120, trust_env=False).headers["location"]
    with new_cli() as cli:
        cli.configure("[service]\npublic = true\n")
        url = cli.listen(env={"OPVERDICT_HOME": house.service.settings.home})
        real = [*ON_REAL_RUNS, f"{model}?backend=cpu@1.23.2&backend=cpu#evidence-1-1", *REFUSED]
        yield [*(real_url + path for path in real), *(url + path for path in ON_MADE_UP_CHECKS)]


def serious_findings(page):
    page.wait_for_selector("[aria-busy=true]", state="detached", timeout=120_000)
    return {
        violation["id"]: [node["html"] for node in violation["nodes"][:3]]
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
    }


def test_no_page_is_left_out(house, addresses):
    requests = [{"type": "http", "method": "GET", "path": urlsplit(each).path} for each in addresses]
    left_out = {
        route.path
        for method, route in house.routes()
        if method == "GET" and not any(route.matches(each)[0] is Match.FULL for each in requests)
    }

    others = ("/api/", "/static", "/healthz", "/metrics")
    assert [path for path in left_out if not (path.startswith(others) or "." in path)] == []


def test_axe_sees_a_faint_heading(page, real_url):
    page.goto(f"{real_url}/sign-in")
    page.locator("h1").evaluate("heading => heading.style.opacity = 0.2")

    assert serious_findings(page).keys() == {"color-contrast"}


@pytest.mark.parametrize("look", LOOKS)
def test_no_finding_is_serious_and_no_page_scrolls_sideways(browser, addresses, look):
    found = {}
    with closing(browser.new_context(**LOOKS[look])) as context:
        page = context.new_page()
        for address in addresses:
            assert page.goto(address).ok != address.endswith(tuple(REFUSED)), address
            found.update({(address, rule): places for rule, places in serious_findings(page).items()})
            if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                found[address, "too wide"] = []

    assert found == {}
