"""`skysieve review` itself, in Chromium."""

import pytest
from playwright.sync_api import expect

from skysieve.broker.people import verdicts
from skysieve.broker.settings import Thresholds
from skysieve.review.app import accounts
from skysieve.schemas.vocabulary import Verdict
from tests.browser import chromium, reviewing


def test_an_expert_by_keyboard_and_then_a_volunteer_on_a_phone(desk, monkeypatch):
    monkeypatch.setenv("SKYSIEVE_REVIEW__AUDIT_SHARE", "0")
    faults = []
    with chromium() as browser, reviewing(desk.location) as address, browser.new_context(base_url=address) as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page = context.new_page()
        clear_the_queue(page, desk.bench)
        undo_after_someone_else(page, desk.bench)
        assert "400" in faults.pop()
        disagree_with_a_colleague(page, desk.bench)
        assert ["409" in faults.pop() for _ in range(2)] == [True, True]
        mark_a_host(page, desk.bench)
        accounts.save(desk.bench.store, accounts.NewAccount(name="vera", password="correct horse", role="volunteer"))
        volunteer_on_a_phone(page)
    assert not faults


def press(page, key, then_heading):
    page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text(then_heading)


def clear_the_queue(page, bench):
    page.goto("/")
    press(page, "q", "best")
    page.wait_for_load_state()
    assert page.evaluate("[...document.querySelectorAll('.stamp img')].map(each => each.naturalWidth)") == [63] * 3
    page.keyboard.type("tyoung 1\n")  # the digit is text here, not a verdict
    expect(page.get_by_role("link", name="#young-1")).to_be_visible()
    press(page, "1", "second")
    press(page, "4", "third")
    press(page, "u", "second")
    press(page, "s", "third")
    press(page, "3", "The queue is clear")
    expect(page.get_by_role("status")).to_have_text("third: Proper motion")
    press(page, "r", "second")
    assert [(each["object_id"], each["verdict"]) for each in bench.drain()] == [
        *(("best", "good"), ("second", "garbage"), ("second", None), ("third", "proper-motion"))
    ]


def undo_after_someone_else(page, bench):
    page.wait_for_load_state()
    press(page, "2", "The queue is clear")
    expect(page.get_by_role("status")).to_have_text("second: Galactic")
    verdicts.undo(bench.store, verdicts.newest(bench.store, 1)[0].id, Thresholds())
    for said in ("undone or replaced already", "Nothing to undo"):
        page.keyboard.press("u")
        expect(page.get_by_role("status")).to_contain_text(said)
    bench.drain()


def disagree_with_a_colleague(page, bench):
    page.goto("/objects/ztf/third")
    verdicts.give(bench.store, "ztf", "third", Verdict.GOOD, "ann", Thresholds())
    asked = []
    page.on(
        "dialog", lambda box: (asked.append(box.message), box.accept() if "garbage" in box.message else box.dismiss())
    )
    page.keyboard.press("2")
    expect(page.get_by_role("status")).to_contain_text("already has the verdict good, from ann")
    for key, count in (("4", 3), ("3", 4)):  # the second replaces their own, with no question
        page.keyboard.press(key)
        expect(page.locator("section:has(h2:text-is('Verdicts')) p")).to_have_count(count)
    assert [each.split(". ")[1] for each in asked] == ["Replace it with galactic?", "Replace it with garbage?"]
    assert [each["verdict"] for each in bench.drain()] == ["good", "garbage", "proper-motion"]


def mark_a_host(page, bench):
    page.wait_for_load_state()
    page.keyboard.type("/best\n")
    page.wait_for_url("**/objects/ztf/best")
    page.keyboard.press("m")
    page.wait_for_url("**/mark")
    for key in ["ArrowLeft"] * 5 + ["a"]:
        page.keyboard.press(key)
    stamp = page.locator(".stamp").first.bounding_box()
    page.mouse.move(stamp["x"] + 20, stamp["y"] + 20)
    page.mouse.down()
    page.mouse.move(stamp["x"] + 80, stamp["y"] + 60)
    page.mouse.up()
    press(page, "Enter", "best")
    expect(page.locator(".stamp").first.locator("rect")).to_have_count(2)
    (message,) = bench.drain()
    assert message["host_sep_arcsec"] == pytest.approx(6.4, abs=0.1)
    assert message["host_ra_deg"] > message["ra_deg"]  # left is east
    page.set_viewport_size({"width": 360, "height": 740})
    for address in ("/", "/queue", "/objects/ztf/best", "/garbage", "/guide", "/mark"):
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address


def volunteer_on_a_phone(page):
    page.goto("/")
    page.get_by_label("Name").fill("vera")
    page.get_by_label("Password").fill("correct horse")
    page.keyboard.press("Enter")
    page.wait_for_url("**/classify")
    expect(page.get_by_text("New here?")).to_be_visible()
    cast = 0
    while page.locator("[data-answers]").count():
        subject = page.locator("main").get_attribute("data-subject")
        page.get_by_role("button", name="Good").click()
        if subject in ("ztf/best", "ztf/third"):
            expect(page.get_by_role("alert")).to_contain_text("That was a test")
            expect(
                page.get_by_text("Right." if subject == "ztf/best" else "Not quite.").filter(visible=True)
            ).to_have_count(1)
            page.keyboard.press("Enter")
        expect(page.locator(f'main[data-subject="{subject}"]')).to_have_count(0)
        expect(page.locator("main")).to_contain_text(f": {(cast := cast + 1)} vote")
    expect(page.get_by_text("All done for now")).to_be_visible()
