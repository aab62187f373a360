"""The dashboard and the docs page, in a real browser."""

import shutil
from secrets import token_hex

import pytest
from playwright.sync_api import expect, sync_playwright

import streamsim
from tests.conftest import FIVE_USERS
from tests.support.service import serving

BROWSERS = "chromium", "chromium-browser", "google-chrome"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
KEY = "the-api-key"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.fail(f"the dashboard's tests need one of these on PATH: {', '.join(BROWSERS)}")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="module")
def served(server):
    """The space that the service's worker follows. Tests name any other in the page's URL."""
    with streamsim.connect(server.url, token_hex(6)) as space:
        space.wait(space.rate_many(FIVE_USERS))
        yield space


@pytest.fixture(scope="module")
def service(server, served):
    with serving(server.url, served.name, STREAMSIM_API_KEY="", STREAMSIM_READ_KEY="") as running:
        yield running


@pytest.fixture
def tab(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture
def page(tab, service):
    """A tab that must log no error, and ask nothing of any other origin."""
    errors, requests = [], []
    tab.on("console", lambda said: said.type == "error" and errors.append(said.text))
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.on("request", lambda request: requests.append(request.url))
    yield tab
    assert errors == []
    assert {url.startswith(f"{service.url}/") for url in requests} == {True}


def r_of(space, a, b):
    return f"r = {space.users.similarity(a, b).value:.3f}".replace("-", "−")


def test_wide_features_are_shown(page, service, space):
    space.wait(space.rate_many(FIVE_USERS))
    page.goto(f"{service.url}/?space={space.name}")
    expect(page.locator("#figures")).to_contain_text("Ratings")
    expect(page.locator("#wide")).to_have_count(0)
    space.wait(space.rate_many((f"fan {n}", "viral", 1) for n in range(6000)))
    expect(page.locator("#wide dd")).to_have_text("1 item")
    expect(page.locator("#wide dt")).to_contain_text("for having many ratings")


def test_search_to_pair_and_a_rating_moves_r(page, service, served):
    page.goto(service.url)
    page.get_by_role("searchbox").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("#neighbors-title")).to_have_text("Neighbours of 1")
    expect(page.locator("#recommendations")).to_contain_text("104")
    neighbor = page.locator("#neighbors").get_by_role("link", name="5", exact=True)
    neighbor.press("Enter")
    expect(page.locator("#r")).to_have_text(before := r_of(served, 1, 5))
    expect(page.locator(".scatter .dot")).to_have_count(3)

    served.wait(served.rate(1, 104, 1))
    expect(page.locator(".scatter .dot")).to_have_count(4)
    expect(neighbor).to_be_focused()

    page.get_by_label("Item id").fill("101")
    page.get_by_role("spinbutton").fill("0.5")
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_have_text("1 rated 101 0.5.")
    assert served.rating(1, 101) == 0.5
    after = r_of(served, 1, 5)
    assert after != before
    expect(page.locator("#r")).to_have_text(after)

    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    expect(page.locator("#r")).to_have_text(after)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_hostile_ids_and_labels_stay_text(page, service, server, space):
    user, item, label = "<img src=x onerror=alert(1)>&id=#", "<svg onload=alert(2)>", "<i>it</i>"
    rows = [(who, what, n) for who in (user, "bob") for n, what in enumerate([item, "b", "c"], 1)]
    space.create()
    server.client.xadd(space._catalog.keys.log, {"user": user, "item": item, "rating": label})
    space.wait(space.rate_many([*rows, ("bob", "new", 3)]))
    space.items.label({"new": label})
    page.goto(f"{service.url}/?space={space.name}")
    page.locator("#matches").get_by_role("link", name=user).click()
    expect(page.locator("#neighbors-title")).to_have_text(f"Neighbours of {user}")
    page.locator("#neighbors").get_by_role("link", name="bob").click()
    expect(page.locator("#pair-title")).to_have_text(f"{user} and bob")
    expect(page.locator("#shared")).to_contain_text(item)
    expect(page.locator("#recommendations")).to_contain_text(label)
    expect(page.locator("#rejections")).to_contain_text(f"rating={label}")
    expect(page.locator("main img, main i, [onload], [onerror]")).to_have_count(0)


def test_equal_ratings_use_jaccard_and_a_kind_not_kept_is_explained(page, service, new_space):
    clicks = new_space(compare="items")
    clicks.wait(clicks.rate_many((user, item, 1) for user, item, _ in FIVE_USERS))
    page.goto(f"{service.url}/?space={clicks.name}")
    expect(page.get_by_label("Metric")).to_have_value("jaccard")
    page.locator("#neighbors a").first.click()
    expect(page.locator("#r")).to_have_text("r is undefined")
    page.get_by_role("link", name="Users").click()
    expect(page.locator("#neighbors")).to_contain_text("does not compare users")


def test_an_empty_space_says_how_to_add_ratings(page, service, space):
    space.create()
    page.goto(f"{service.url}/?space={space.name}")
    expect(page.get_by_role("heading", name="No ratings yet")).to_be_visible()
    command = f"curl '{service.url}/v1/ratings?space={space.name}'"
    expect(page.locator("#empty")).to_contain_text(command)
    expect(page.get_by_role("searchbox")).to_be_hidden()


def test_the_key_is_asked_for_and_an_outage_passes(tab, own_server):
    with serving(own_server.url, "locked", "--no-worker", STREAMSIM_API_KEY=KEY) as locked:
        tab.goto(locked.url)
        tab.get_by_label("API key").fill("wrong")
        tab.keyboard.press("Enter")
        expect(tab.locator("#refusal")).to_contain_text("send a valid key")
        tab.get_by_label("API key").fill(KEY)
        tab.keyboard.press("Enter")
        expect(tab.locator("#connection")).to_have_text("Live")
        assert tab.evaluate("Object.values(sessionStorage)") == [KEY]
        assert tab.evaluate("[localStorage.length, document.cookie]") == [0, ""]

        own_server.kill()
        expect(tab.locator("#failure")).to_be_visible()
        own_server.start()
        expect(tab.locator("#connection")).to_have_text("Live")
        expect(tab.locator("#failure")).to_be_hidden()


def test_the_docs_list_every_route(page, service):
    paths = service.client.get("/openapi.json").json()["paths"]
    routes = [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]
    page.goto(f"{service.url}/docs")
    expect(page.locator("summary")).to_have_count(len(routes))
    listed = [" ".join(text.split()[:2]) for text in page.locator("summary").all_text_contents()]
    assert sorted(listed) == sorted(routes)
    rate = page.locator("details", has_text="POST /v1/ratings")
    rate.locator("summary").click()
    for text in "Seconds to wait", "list of Rating", "position":
        expect(rate.get_by_text(text)).to_be_visible()
