"""An arm's prior, in the form for an arm."""

from playwright.sync_api import expect

from tests.support.browsing import assert_clean, button, create, open_experiment, read, submit


def test_a_prior_is_set_shown_and_removed(page, service, client):
    create(client, "head start", ["red", "blue"])
    open_experiment(page, service, "head start")
    dialog = page.get_by_role("dialog")
    mean, pulls = (dialog.get_by_label(f"Earlier {what}") for what in ("reward", "decisions"))
    button(page, "Edit red").click()
    mean.fill("0.02")
    button(dialog, "Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Give both")
    pulls.fill("1500")
    submit(page, "Save")
    assert read(client, "head start")["arms"][0]["prior"] == {"mean": 0.02, "pulls": 1500}
    expect(page.locator("main")).to_contain_text("0.02 over 1,500 decisions")

    button(page, "Edit red").click()
    expect(pulls).to_have_value("1500")
    mean.fill("")
    pulls.fill("")
    submit(page, "Save")
    assert read(client, "head start")["arms"][0]["prior"] is None
    assert_clean(page, service)
