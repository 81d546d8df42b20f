"""The pages when nginx serves them under a path."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import assert_clean, button, create, send_traffic
from tests.support.nginx import behind_nginx


@pytest.fixture(params=[True, False], ids=["stripped", "passed on"])
def proxied(request):
    with behind_nginx("/pick", strip=request.param) as service:
        yield service


@pytest.mark.slow
def test_every_page_stays_under_the_path(page, proxied):
    with proxied.client() as client:
        create(client, "sample-ad-slot", ["red"], description="Sample with simulated visitors.")
        send_traffic(client, "sample-ad-slot", 1, {"red"})
    base = f"{proxied.url}/"
    asked = []
    page.on("request", lambda request: asked.append(request.url))

    page.goto(f"{base}demo")
    with page.expect_response("**/reward") as answer:
        page.locator("button.ad").click()
    assert answer.value.ok
    page.get_by_role("link", name="See this experiment").click()
    page.locator(".js-plotly-plot").first.wait_for()
    expect(page.locator("pre")).to_contain_text(f"{base}choose")

    page.get_by_role("link", name="API").click()
    page.get_by_text("/healthz", exact=True).click()
    button(page, "Try it out").click()
    button(page, "Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"status": "ok"')
    assert [url for url in asked if not url.startswith((base, "data:"))] == []
    assert_clean(page, proxied)
