"""In Chromium, on real runs of the official suite."""

import re

import pytest
from playwright.sync_api import expect

REGRESSIONS = [f"test_attention_4d_with_past_and_present_qk_matmul_bias_{n}d_mask_causal" for n in (3, 4)]


def test_the_diff_of_two_releases_shows_the_two_attention_regressions(page, real_url):
    page.goto(f"{real_url}/runs")
    page.get_by_label("Run 3 as base").check()
    page.get_by_label("Run 4 as head").check()
    page.get_by_role("button", name="Compare").click()

    expect(page.locator("h1")).to_have_text("cpu@1.23.2 → cpu@1.24.4")
    expect(page.locator("#regressed .case")).to_have_text(REGRESSIONS)
    expect(page.locator("main > section").first).to_have_id("regressed")
    expect(page.locator("#environment")).to_contain_text("1.24.4")


def test_the_matrix_offers_a_diff_of_the_newest_releases(page, real_url):
    page.goto(real_url)
    page.get_by_role("button", name="Compare").click()

    expect(page.locator("h1")).to_have_text("cpu@1.24.4 → cpu")


def test_the_keyboard_leads_from_a_cell_to_its_cases(page, real_url):
    page.goto(f"{real_url}/?run=4&run=1")
    page.keyboard.press("Tab")
    expect(page.get_by_text("Skip to content")).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("attention")
    expect(page.locator("#operators th").first).to_have_text("Attention")
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)

    expect(page).to_have_url(f"{real_url}/operators/Attention?run=4&suite=onnx&kind=direct#cases")
    for name in REGRESSIONS:
        expect(page.locator("#direct tr", has_text=name).locator("td")).to_contain_text("wrong")
    expect(page.locator("#expanded")).to_have_count(0)
    page.locator("#matching a").click()
    expect(page.locator("#expanded .case").first).to_contain_text("_expanded")


def test_headers_stick_while_the_matrix_scrolls(page, real_url):
    page.goto(real_url)
    page.locator("#op-Xor").scroll_into_view_if_needed()

    expect(page.locator("#op-Abs")).not_to_be_in_viewport()
    expect(page.locator("#column-1")).to_be_in_viewport(ratio=0.99)


def test_no_page_is_wider_than_a_phone(new_page, real_url):
    page = new_page(viewport={"width": 360, "height": 740})
    for path in ("/", "/operators/Attention", "/runs", "/runs/1", "/diff", "/diff?base=3&head=4"):
        page.goto(real_url + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


@pytest.mark.parametrize("system", ["light", "dark"])
def test_the_theme_follows_the_system_until_it_is_switched(new_page, real_url, system):
    page = new_page(color_scheme=system)

    def is_dark():
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", background)[0]) < 128

    page.goto(f"{real_url}/runs")
    assert is_dark() == (system == "dark")
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    assert is_dark() != (system == "dark")
