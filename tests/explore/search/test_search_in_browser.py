import re

from playwright.sync_api import expect


def test_from_a_mistyped_search_to_the_cases_on_chosen_runs(real_url, new_page):
    page = new_page()
    page.goto(real_url)
    page.locator("#q").fill("Resze")
    expect(page.locator("#search-fault").get_by_role("link")).to_have_text("Resize")
    page.locator("#q").fill("op:Covn reference: pass")
    page.locator("#search-fault").get_by_role("link", name="Conv").click()
    expect(page.locator("#operators th")).to_have_text(["Conv"])

    page.get_by_role("link", name="Columns").click()
    page.get_by_label("cpu@1.23.2").uncheck()
    page.get_by_role("button", name="Filter").click()
    page.get_by_role("button", name="Show these runs").click()
    expect(page.locator(".backend > a:first-child")).to_have_text(["reference", "cpu", "cpu@1.24.4"])

    page.locator("#operators td a").first.click()
    expect(page).to_have_url(re.compile(r"/search\?run=2&run=1&run=4&q=op.*&operator=Conv&only=2"))
    expect(page.locator("#found")).to_contain_text("test_basic_conv_with_padding")
