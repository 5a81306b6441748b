import csv
import html
import re

from playwright.sync_api import expect

from explore.support_table.conftest import node


def listed(client, query):
    return re.findall(r'class="case"[^>]*>(.*?)<', client.get(f"/operators/Resize?{query}").text)


def test_the_case_list_is_filtered(client, two_suites):
    expected = {
        "dtype=float16&opset=18": ["half_cubic", "half"],
        "opset=15&suite=generated": ["single_old", "single_unclear"],
        "outcome=failing": ["chain", "half_cubic"],
        "outcome=unplaced": ["chain", "expansion"],
        "outcome=unsupported&backend=gpu": ["half"],
        "q=MODE%3Dcubic+half&dtype=&opset=&outcome=": ["half_cubic"],
        "q=cubic": ["half_cubic"],
        "q=gpu: unsupported cpu=pass": ["half"],
        "q=%233:fail -op:Abs": ["half_cubic"],
        "run=1&suite=onnx&kind=direct": ["half", "single"],
    }
    assert {query: listed(client, query) for query in expected} == expected
    for query, names in expected.items():
        address = re.search(r'id="csv" href="(.*?)"', client.get(f"/operators/Resize?{query}").text)[1]
        lines = csv.DictReader(client.get(html.unescape(address)).content.decode("utf-8-sig").splitlines())
        assert [line["case"] for line in lines] == names, query


def test_many_cases_are_paged_with_failures_first(client, history):
    history.cases = [node(f"c{number:03}", "Resize", 18, "float32") for number in range(120)]
    history.finished("cpu", c119="wrong")

    first, second = listed(client, "dtype=float32"), listed(client, "dtype=float32&page=2")

    assert (first[0], len(first), len({*first, *second})) == ("c119", 100, 120)


def test_an_operator_without_cases_is_untested_and_not_unknown(client, two_suites):
    page = client.get("/operators/Conv").text

    assert '<td class="untested">' in page
    assert "No case for Conv was run here" in page
    assert "No version of Resize is in force at opset 9" in client.get("/operators/Resize?opset=9").text
    assert "The newest opset" in client.get("/?opset=500").text


def test_an_answer_names_the_failures_in_its_row_and_column(client, two_suites):
    def nearby(query):
        return re.findall(r"Nearby it fails: (.*?)<", client.get(f"/operators/Resize?{query}").text)

    assert nearby("dtype=float16&opset=19") == nearby("dtype=float32&opset=18") == ["float16 v18"]
    assert nearby("dtype=float32&opset=19") == []


def test_a_slice_of_the_matrix_leads_to_the_answer_and_its_cases(two_suites, serve, tmp_path, page):
    url = serve(tmp_path)
    page.request.get(f"{url}/operators/Abs")  # the first request for a slice waits for a child to import onnx
    page.goto(url)
    page.get_by_label("Dtype").select_option("float16")
    page.get_by_label("Opset").fill("18")
    expect(page.locator("#slice")).to_contain_text("in force at opset 18")
    expect(page.locator("#op-Conv td")).to_contain_text(["untested"] * 2)

    page.locator("#op-Resize th a").click()
    expect(page.locator("#answer dd")).to_contain_text(["fails 1 of 2 pass, 1 wrong", "0 of 1 pass"])

    page.get_by_role("region", name="Resize on cpu").locator("td.partial a").click()
    expect(page.locator("#cases .case")).to_have_text(["single_new", "single"])
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
