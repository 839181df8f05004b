"""The pages as people use them. Any script error, broken content policy or request to another site fails a test."""

import pytest
from playwright.sync_api import expect

from support import visiting
from support.browser import CHROMIUM, chromium
from support.made_documents import pdf
from support.scripted_server import Say
from support.served import GRAPHS, Served
from support.visiting import make_link

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH.")

PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
HOSTILE = "<img src=x onerror=alert(1)> ![a](http://127.0.0.1:9/a.png) [b](javascript:alert(1))"


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright is open, no other test could start an event loop."""
    with chromium() as opened:
        yield opened


@pytest.fixture
def open_page(browser):
    contexts, faults = [], []

    def open_page(server, path, **options):
        contexts.append(browser.new_context(**options))
        page, url = contexts[-1].new_page(), server.url
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda one: one.url.startswith((url, "data:", "blob:")) or faults.append(one.url))
        page.goto(url + path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def say(page, text):
    expect(page.get_by_role("button", name="Stop")).to_be_hidden()
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def answers(page):
    return page.locator(".assistant .markdown")


def test_a_chat_by_keyboard_with_markdown_stop_and_reload(site, open_page):
    page = open_page(site, make_link(site, "desk")["path"])
    expect(page.get_by_label("Message")).to_be_focused()
    page.keyboard.type("**Hello**")
    page.keyboard.press("Enter")
    expect(answers(page).locator("strong")).to_have_text("Hello")
    expect(page.locator("[aria-live]")).to_contain_text("Hello")

    say(page, HOSTILE)
    expect(answers(page).get_by_role("link")).to_have_text(["Picture: a"])
    expect(answers(page).last).to_contain_text("<img src=x onerror=alert(1)>")
    assert page.locator(".transcript img").count() == 0

    say(page, "stall Half of it")
    expect(answers(page).last).to_have_text("Half of it")
    page.reload()
    expect(answers(page)).to_contain_text(["Hello", "Picture", "Half of it"])
    page.keyboard.press("Escape")
    expect(page.locator(".standing")).to_have_text("Stopped.")

    press(page, "New conversation")
    expect(answers(page)).to_have_count(0)
    press(page, "Earlier")
    press(page, "**Hello**")
    expect(answers(page)).to_have_count(2)


def test_a_long_reply_is_formatted_whole_as_it_streams_after_a_false_start(site, open_page):
    page = open_page(site, make_link(site, "desk")["path"])
    words = [f"😀 paragraph {number} " + "word " * 40 + "end" for number in range(15)]
    site.model.script[:0] = [Say("A false start", ending="cut", pause=0.05), Say("\n\n".join(words), pause=0.001)]
    say(page, "Go on")
    expect(answers(page).locator("p")).to_have_text(words)


def test_questions_on_a_phone_in_the_dark(site, open_page):
    page = open_page(site, make_link(site, "order")["path"], color_scheme="dark", **PHONE)
    page.get_by_label("Message").fill("x" * 300)
    press(page, "Send")
    press(page, "Large")
    page.get_by_label("Lamps").fill("1,5")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Write a whole number")).to_be_visible()
    page.reload()
    page.get_by_label("Lamps").fill("12345678901234567891")
    page.keyboard.press("Enter")
    expect(answers(page).last).to_have_text("12345678901234567891 large")
    expect(page.locator("main")).to_have_css("background-color", "rgb(28, 31, 38)")
    assert page.locator(".scroller").evaluate("one => one.scrollWidth <= one.clientWidth && innerWidth === 360")


def test_a_citation_opens_its_page(site, open_page):
    page = open_page(site, make_link(site, "library")["path"])
    say(page, "limescale")
    press(page, "manual.pdf, page 2")
    expect(page.get_by_role("dialog").get_by_role("img", name="Remove limescale monthly.")).to_be_visible()
    page.keyboard.press("Escape")
    press(page, "this")
    expect(page.get_by_role("dialog")).to_contain_text("cannot be shown")
    page.keyboard.press("Escape")
    say(page, "Norway")
    press(page, "shipping.html, line 1")
    expect(page.get_by_role("dialog").get_by_role("heading", name="Abroad", exact=True)).to_be_visible()


def test_a_form_is_reviewed_beside_its_document_and_gives_a_download(site, open_page):
    page, scan = open_page(site, make_link(site, "invoice")["path"]), pdf("Total 317.50", "Terms")
    press(page, "Run")
    expect(page.get_by_text("Choose a file.", exact=True)).to_be_visible()
    page.locator("[type=file]").set_input_files({"name": "march.pdf", "mimeType": "application/pdf", "buffer": scan})
    page.get_by_label("Currency").select_option("USD")
    press(page, "Run")
    expect(page.locator(".standing")).to_contain_text("A person has to check")
    page.reload()

    operator = open_page(site, f"/operator#{site.token}")
    operator.get_by_role("button", name="Check the total").click()
    assert site.token not in operator.url
    expect(operator.get_by_role("img", name="Page 1")).to_be_visible()
    press(operator, "Next page")
    expect(operator.get_by_role("img", name="Page 2")).to_be_visible()
    press(operator, "Accept")
    expect(operator.get_by_label("Total", exact=True)).to_be_focused()
    operator.get_by_label("Total", exact=True).fill("317.50")
    press(operator, "Add to Lines")
    operator.keyboard.type("Bulb")
    press(operator, "Accept")

    outputs = page.locator(".outputs")
    expect(outputs.locator("dd")).to_contain_text(["march.pdf", "USD", "1", "317.5"])
    expect(outputs.get_by_role("cell")).to_have_text(["Lamp", "3", "Bulb", "—"])
    with page.expect_download() as download:
        press(page, "Download march.pdf")
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == ("march.pdf", scan)

    page.locator("[type=file]").set_input_files({"name": "april.pdf", "mimeType": "application/pdf", "buffer": b"junk"})
    press(page, "Run")
    operator.get_by_role("button", name="Check the total").click()
    expect(operator.get_by_text("april.pdf cannot be shown here")).to_be_visible()
    press(operator, "Reject")  # Although the total is no number.
    expect(operator.get_by_role("button", name="Check the total")).to_have_count(0)


def test_a_form_gives_each_kind_of_input_its_type(site, open_page):
    page = open_page(site, make_link(site, "kinds")["path"])
    for label, text in {"Words": "007", "Price": "-4.50", "Anything": "[1]", "Greeting": ""}.items():
        page.get_by_label(label).fill(text)
    page.get_by_label("green").check()
    page.get_by_label("On", exact=True).uncheck()
    press(page, "Add to Names")
    page.keyboard.type("Ada")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".outputs")).to_be_visible()
    assert site.get(site.http.get("/runs?limit=1").json()["runs"][0]["run"])["outputs"] == {
        "words": "007",
        "price": -4.5,
        "tags": ["red", "green"],
        "names": ["Ada"],
        "options": {"deep": {"on": False}},
        "anything": [1],
        "note": None,
        "greeting": "",
        "paper": None,
    }


def test_more_forms_can_run_than_a_browser_has_connections(site, open_page):
    page, texts = open_page(site, make_link(site, "batch")["path"]), [f"job {number}" for number in range(7)]
    for text in texts:
        page.get_by_label("Text").fill(text)
        page.get_by_role("button", name="Run").dblclick()
        expect(page.get_by_role("region", name="Result").first).to_be_focused()
    site.release("batch")
    expect(answers(page)).to_have_text(texts[::-1])


def test_a_chat_asks_for_its_other_inputs_and_shows_what_follows_a_time_out(site, open_page):
    page = open_page(site, make_link(site, "hurried")["path"])
    say(page, "Hello")
    expect(page.get_by_label("Customer")).to_be_focused()
    page.keyboard.type("Ada")
    press(page, "Send")
    expect(answers(page)).to_have_text(["Anything else?", "Goodbye, Ada"])


def test_a_refused_message_is_not_lost(site, open_page):
    page = open_page(site, make_link(site, "desk", visitor_messages_a_minute=1)["path"])
    say(page, "One")
    expect(answers(page)).to_have_text(["One"])
    say(page, "Two")
    expect(page.get_by_text("too quickly")).to_be_visible()
    expect(page.get_by_label("Message")).to_have_value("Two")


def test_an_operator_makes_a_link_approves_through_a_restart_and_revokes_it(tmp_path, open_page):
    with visiting.site(tmp_path, graphs={name: visiting.GRAPHS[name] for name in ("desk", "slow")}) as site:
        operator = open_page(site, "/")
        operator.get_by_role("link", name="Open the operator's page").click()
        for token in ("wrong", site.token):
            operator.get_by_label("Token").fill(token)
            operator.keyboard.press("Enter")
            expect(operator.get_by_text("not this server's" if token == "wrong" else "Nothing waits")).to_be_visible()
        press(operator, "Make a link for visitors")
        operator.get_by_role("region", name="Lamp shop").get_by_role("button", name="Make a link").click()
        operator.get_by_label("Whom is it for?").fill(HOSTILE)
        press(operator, "Make the link")
        expect(operator.get_by_text("open only on this computer")).to_be_visible()
        page = open_page(site, operator.get_by_role("link", name="Open").get_attribute("href").removeprefix(site.url))
        working = open_page(site, make_link(site, "slow")["path"])
        say(page, "refund my lamp")
        say(working, "gate")
        expect(page.locator(".standing")).to_contain_text("A person has to check")
        site.reached("gate")

        site.process.terminate()  # The page that waits is told so. The other loses its connection.
        expect(page.get_by_text("Trying again")).to_be_visible()
        site.kill()
        expect(working.get_by_text("Trying again")).to_be_visible()
        site.start("--port", site.url.rpartition(":")[2])
        site.release("gate")
        expect(answers(working)).to_have_text(["One moment.", "Done: gate"])

        operator.get_by_role("button", name="Questions").click()
        expect(operator.locator(".conversation")).to_contain_text("refund my lamp")
        expect(operator.get_by_role("list", name="Questions")).to_contain_text("a private argument")
        operator.set_viewport_size({"width": 340, "height": 700})
        assert operator.locator(".bar").evaluate("one => one.scrollWidth <= innerWidth")
        operator.get_by_label("Text").fill("half of it")
        press(operator, "Allow")
        expect(answers(page).last).to_contain_text("half of it")
        say(page, "refund another")
        operator.get_by_label("Reason, if you refuse").fill("One is enough")
        press(operator, "Refuse")
        expect(answers(page).last).to_contain_text("One is enough")

        press(operator, "Runs")
        expect(operator.get_by_role("cell", name="Finished")).to_have_count(3)
        say(page, "stall Until the end")
        expect(answers(page).last).to_have_text("Until the end")
        press(operator, "Links")
        operator.get_by_role("region", name="Lamp shop").get_by_role("button", name="Revoke").click()
        press(operator, "Revoke the link")
        expect(page.get_by_role("heading", name="This link does not work")).to_be_visible()


def test_a_triggered_run_that_a_crash_cut_off_needs_attention_and_can_be_carried_on(tmp_path, open_page):
    trigger = {"folder": "inbox", "quiet": 0.001, "inputs": {"text": "{{ path }}"}}
    with Served(tmp_path, {"pay": GRAPHS["pay"] | {"triggers": {"new": trigger}}}) as server:
        (tmp_path / "inbox" / "march.txt").write_text("Pay me")
        server.reached("paid march.txt")
        server.kill()
        server.release("march.txt")
        operator = open_page(server.start(), f"/operator#{server.token}")
        operator.get_by_role("button", name="Runs 1").click()
        expect(operator.get_by_role("listitem")).to_contain_text("march.txt: The run")
        operator.get_by_role("row", name="march.txt").get_by_role("button").click()
        press(operator, "It did not act: make the call again")
        expect(operator.get_by_text("Needs attention")).to_be_hidden()
        server.reached("paid march.txt", 2)
        operator.close()
