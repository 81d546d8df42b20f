"""Finding an experiment among several pages of them."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import assert_clean, create, path_of, refresh, send_outcomes


@pytest.fixture(scope="module", autouse=True)
def experiments(client):
    for number in range(1, 101):
        create(client, f"banner {number:03}", ["red"])
    options = {"policy": "uniform", "missing_reward": "ignore"}
    for name in ("x done", "x empty", "x paused", "x ready", "x warned"):
        create(client, name, ["red", "blue"], description=f"Café {name}", **options)
    for path, change in (
        (path_of("x done"), {"winner": "red"}),
        (path_of("x paused"), {"status": "paused"}),
        (f"{path_of('x empty')}/arms/red", {"status": "paused"}),
        (f"{path_of('x empty')}/arms/blue", {"status": "paused"}),
    ):
        client.patch(path, json=change).raise_for_status()
    send_outcomes(client, "x ready", 3, {"red": 0.9, "blue": 0.1})
    send_outcomes(client, "x warned", 3, {"red": 1, "blue": 1})


def names(page):
    return page.locator(".tile h2")


def test_search_and_filter_cover_every_experiment(page, service):
    page.goto(service.url)
    tally = page.locator(".tally")
    expect(tally).to_have_text("105 experiments")
    page.get_by_label("Search").press_sequentially(" CAFE  d")
    expect(names(page)).to_have_text(["x done", "x paused", "x ready", "x warned"])
    page.get_by_label("Show only").select_option("Paused")
    expect(tally).to_have_text("1 of 105 experiments")

    page.reload()
    expect(names(page)).to_have_text(["x paused"])
    page.get_by_label("Search").fill("<b>.*")
    page.get_by_role("link", name="Show them all").click()
    expect(page.get_by_label("Search")).to_have_value("")
    page.get_by_label("Search").fill("BANNER 017")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("banner 017")
    assert_clean(page, service)


@pytest.mark.slow
def test_what_needs_attention_comes_first(page, service):
    page.goto(service.url)
    page.get_by_label("Order").select_option("Needs attention first")
    first = ["x empty", "x warned", "x ready", *(f"banner {n:03}" for n in range(1, 22))]
    expect(names(page)).to_have_text(first)
    page.goto(f"{service.url}/#/sort=attention&page=99")
    expect(page.get_by_text("Page 5 of 5")).to_be_visible()
    assert names(page).all_text_contents()[-3:] == ["banner 100", "x paused", "x done"]
    assert_clean(page, service)


@pytest.mark.slow
def test_the_list_keeps_its_place(page, service):
    page.goto(service.url)
    page.get_by_label("Search").fill("banner")
    expect(page.locator(".tally")).to_have_text("100 of 105 experiments")
    page.get_by_role("link", name="Next page").click()
    last = page.get_by_role("link", name="banner 048", exact=True)
    for come_back in (page.get_by_role("link", name="All experiments").click, page.go_back):
        last.click()
        expect(page.get_by_role("heading", level=1)).to_have_text("banner 048")
        come_back()
        expect(last).to_be_in_viewport()
        expect(names(page).first).not_to_be_in_viewport()
        expect(page.get_by_label("Search")).to_have_value("banner")
    assert_clean(page, service)


def test_the_list_follows_what_others_create_and_delete(page, service, client):
    page.goto(f"{service.url}/#/q=passing")
    expect(page.get_by_text("No experiment matches.")).to_be_visible()
    create(client, "passing", ["red"])
    refresh(page)
    expect(names(page)).to_have_text(["passing"])
    client.delete(path_of("passing")).raise_for_status()
    refresh(page)
    expect(page.locator(".tally")).to_have_text("0 of 105 experiments")
    assert_clean(page, service, refusals=[404])
