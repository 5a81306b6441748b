import re

from playwright.sync_api import expect


def test_a_red_cell_leads_to_the_wrong_element_and_a_reproducer(page, real_url):
    page.goto(f"{real_url}/?run=1&run=2&q=Attention")

    page.locator("td a[href^='/operators/Attention']").first.click()
    page.get_by_role(
        "link", name="test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask_causal", exact=True
    ).click()

    expect(page).to_have_url(re.compile(r"/case\?run=1&name="))
    cause = page.locator("#cause").inner_text()
    count, actual, expected = re.search(r"(\d+) of \d+ values.* got (\S+), expected (\S+)", cause).groups()
    output = page.locator("#outputs .panel").first
    expect(output).to_contain_text(f"{count} elements out of tolerance")
    assert expected in output.locator(".tensor").nth(0).locator("mark").all_inner_texts()
    assert actual in output.locator(".tensor").nth(1).locator("mark").all_inner_texts()
    expect(output.locator("svg.heat")).to_be_visible()
    expect(page.locator("svg.graph .node")).to_contain_text("Attention")
    expect(page.locator("#attributes")).to_contain_text("is_causal")
    expect(page.locator("#about a[href$='onnx__Attention.html#attention-23']")).to_be_visible()
    expect(page.locator("#elsewhere tr", has_text="reference")).to_contain_text("pass")
    expect(page.get_by_role("link", name="Download a reproducer")).to_be_visible()
