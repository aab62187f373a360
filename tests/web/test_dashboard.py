"""The dashboard and the docs page, in a real browser."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import streamsim
from streamsim.measures.formulas import MEASURES
from tests.conftest import FIVE_USERS
from tests.support.servers import RedisServer, until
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
def server():
    """Of its own, since the service's worker takes on every space."""
    with RedisServer() as running:
        yield running


@pytest.fixture(scope="module")
def service(server):
    with serving(server.url, "served", STREAMSIM_API_KEY="", STREAMSIM_READ_KEY="") as running:
        until(lambda: running.client.get("/health/ready").is_success)
        yield running


@pytest.fixture(scope="module")
def films(server):
    """Forty users and films. The tests that use it change nothing."""
    space = streamsim.connect(server.url, "films", compare="both")
    cells = ((u, f) for u in range(40) for f in range(40) if (u + 2 * f) % 5 or u * f == 1)
    space.rate_many((f"u{u}", f"f{f}", 1 + (u * f + f // 3) % 5) for u, f in cells)
    for number in range(10):
        server.client.xadd(space._catalog.keys.log, {"user": number})
    space.wait()
    space.items.label({f"f{n}": f"Film {n}, The" for n in range(40)} | {"f7": "Léon"})
    space.items.tag({f"f{n}": ["Odd" if n % 2 else "Even"] for n in range(40)})
    return space


@pytest.fixture(params=[1280, 360], ids=["desktop", "phone"])
def tab(browser, request):
    with browser.new_context(viewport={"width": request.param, "height": 720}) as context:
        yield context.new_page()


@pytest.fixture
def page(tab, service):
    """A tab that must log no error, ask nothing of any other origin, and fit its width."""
    errors, requests = [], []
    tab.on("console", lambda said: said.type == "error" and errors.append(said.text))
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.on("request", lambda request: requests.append(request.url))
    tab.open = lambda space, fragment="": tab.goto(f"{service.url}/?space={space.name}#{fragment}")
    yield tab
    assert [error for error in errors if "status of 503" not in error] == []
    assert {url.startswith(f"{service.url}/") for url in requests} == {True}
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


on_a_phone = pytest.mark.parametrize("tab", [360], indirect=True, ids=["phone"])
on_a_desktop = pytest.mark.parametrize("tab", [1280], indirect=True, ids=["desktop"])


def shown(value):
    return f"{value:.3f}".replace("-", "−")


def save(page, user, item, rating, button="Save rating"):
    for field, text in ("#user", user), ("#item", item), ("#rating", rating):
        page.fill(field, text)
    page.get_by_role("button", name=button).click()
    expect(page.locator("#outcome")).not_to_have_text("Sending…")
    return page.locator("#outcome").inner_text()


def test_it_opens_on_a_pair_that_changes_live(page, five_users):
    page.open(five_users)
    expect(page.locator("header")).to_contain_text("How alike any two")
    expect(page.locator("#pair-title")).to_have_text("5 and 4")
    expect(page.locator("#r")).to_be_in_viewport()
    expect(page.locator("#r")).to_have_text(
        f"Pearson {shown(five_users.users.similarity(5, 4).value)}"
    )
    neighbor = page.locator("#neighbors").get_by_role("link", name="4", exact=True)
    neighbor.focus()
    five_users.wait(five_users.rate(4, 105, 1))
    expect(page.locator(".scatter .dot")).to_have_count(5)
    expect(neighbor).to_be_focused()

    page.route("**/v1/info*", lambda _: None)  # so that only `watch` can bring the next change
    five_users.wait(five_users.rate(4, 101, 1))
    expect(page.locator("#r")).to_contain_text(shown(five_users.users.similarity(5, 4).value))
    points = page.locator("#pair-chart .line").get_attribute("points").split()
    assert len({point.split(",")[1] for point in points}) == 3


def test_ratings_are_entered_as_people_type_them(page, new_space):
    (space := new_space(decimals=1)).create()
    page.open(space)
    expect(page.locator("#empty")).to_contain_text(f"--space {space.name}")
    assert "rating of d1 is now 4.5. ann is a new user" in save(page, "ann", "d1", "4,5")
    expect(page.locator("#empty")).to_be_hidden()
    space.items.label({"d1": "Dune"})
    assert "one number" in save(page, "ann", "d1", "3/5")
    assert "decimal point" in save(page, "ann", "d1", "1,000")
    assert save(page, " ann", "dune ", "2.26") == "ann’s rating of Dune is now 2.3."
    assert "Did you mean “Dune”? Nothing was saved" in save(page, "ann", "Dun", "1")
    assert space.users.ratings("ann") == {"d1": 2.3}
    assert "Dun is a new item" in save(page, "ann", "Dun", "1")
    assert "no longer" in save(page, "ann", "d1 ", "", "Remove rating")
    assert "has no rating" in save(page, "ann", "d1", "", "Remove rating")
    assert space.users.ratings("ann") == {"Dun": 1}


def test_finding_comparing_and_seeing_more(page, films):
    page.open(films, "kind=users&id=u1")
    for entries, before in [
        ("#matches tbody tr", 15),
        ("#neighbors tbody tr", 8),
        ("#suggestions li", 4),
        ("#rejections li", 8),
    ]:
        expect(page.locator(entries)).to_have_count(before)
        page.locator(entries.split()[0]).get_by_role("button", name="Show more").click()
        expect(page.locator(entries).nth(before)).to_be_visible()
    expect(page.locator("#suggestions .chip").first).to_have_text(re.compile(r"Film \d+, The|Léon"))
    for word in "Score is", "Value is", "Overlap is", "Lag is", "The backlog is":
        expect(page.locator("main")).to_contain_text(word)

    page.get_by_role("searchbox").fill("leon")
    expect(page.locator("#matches")).to_contain_text("No users match")
    page.locator("#matches").get_by_role("link", name="Léon").click()
    expect(page.locator("#neighbors-title")).to_have_text("Neighbours of Léon")
    expect(page.locator("#neighbors-title")).to_be_in_viewport()
    page.fill("#first", "f3")
    page.fill("#second", "nothing")
    page.keyboard.press("Enter")
    expect(page.locator("#compared")).to_have_text("There is no item “nothing”.")
    page.fill("#second", "film 12, the")
    page.keyboard.press("Enter")
    expect(page.locator("#pair-title")).to_have_text("Film 3, The and Film 12, The")


def test_heat_map_related_items_tags_and_spaces(page, films, five_users):
    page.open(five_users)
    page.select_option("#space", "films")
    page.wait_for_url(re.compile("space=films"))
    (tab := page.get_by_role("link", name="Items")).click()
    expect(page.locator("#suggestions-title")).to_contain_text("also liked")
    expect(tab).to_be_focused()
    page.open(films, "kind=items&id=f1")
    page.fill("#tag", "Even")
    page.keyboard.press("Enter")
    related = [each.label for each in films.items.related("f1", 4, tags="Even")]
    expect(page.locator("#suggestions a")).to_have_text(related)

    nearest = films.items.neighbors("f1", 2, tags="Even")
    cell = page.locator("#heat").get_by_title(f"{nearest[0].label} and {nearest[1].label}")
    expect(page.locator("#heat a")).to_have_count(7 * 6)
    expect(cell).to_have_text(
        shown(films.items.similarity(nearest[0].id, nearest[1].id).value)[:-1]
    )
    cell.click()
    expect(page.locator("#pair-title")).to_have_text(f"{nearest[0].label} and {nearest[1].label}")
    expect(page.locator("#pair-title")).to_be_in_viewport()


@on_a_desktop
def test_each_measure_shows_its_own_working(page, films):
    page.open(films, "kind=items&id=f1&pair=f2")
    expect(page.locator("#metric option")).to_have_count(len(MEASURES))
    for metric in MEASURES:
        page.select_option("#metric", metric)
        name = page.locator("#metric option:checked").inner_text()
        value = shown(films.items.similarity("f1", "f2", metric).value)
        expect(page.locator("#r")).to_have_text(f"{name} {value}")
        expect(last := page.locator(".working-lines li").last).to_contain_text(name)
        numbers = re.search(rf"^(.*) = {value}$", last.inner_text(), re.MULTILINE)[1]
        if metric != "adjusted_cosine":
            for sign, python in ("−", "-"), ("×", "*"), (",", ""):
                numbers = numbers.replace(sign, python)
            worked = eval(re.sub(r"√(\(.*?\)|[\d.]+)", r"\1**0.5", numbers))
            assert worked == pytest.approx(float(value.replace("−", "-")), abs=0.003)


def test_purchases_get_counts_and_advice_that_helps(page, new_space):
    shop = new_space(compare="items")
    shop.wait(shop.rate_many((user, item, 1) for user, item, _ in FIVE_USERS))
    page.open(shop, "id=101&pair=102")
    expect(page.locator("#r")).to_have_text("Binary cosine 0.775")
    expect(page.locator("#working")).to_contain_text("3 users have both5 have 1013 have 102")
    page.select_option("#metric", "pearson")
    expect(page.locator("#neighbors")).to_contain_text("Choose Binary cosine")
    page.get_by_role("link", name="Users").click()
    expect(page.locator("#neighbors code")).to_contain_text(f"--space {shop.name}")


@on_a_phone
def test_play_counts_spread_over_the_plot(page, new_space):
    plays = new_space()
    rows = [(user, n, (n + 2) * 7 + user * n**2) for user in (1, 2) for n in range(6)]
    plays.wait(plays.rate_many([*rows, (3, 0, 350_000)]))
    page.open(plays, "id=1&pair=2")
    expect(page.locator(".scatter .dot")).to_have_count(6)
    expect(page.locator("#pair-title")).to_be_in_viewport()
    places = page.locator(".dot").evaluate_all("dots => dots.map(dot => dot.cx.baseVal.value)")
    assert max(places) - min(places) > 200


def test_slow_failing_and_unknown_answers_are_marked(page, films):
    page.open(films, "id=u1")
    expect(page.locator("#neighbors-title")).to_have_text("Neighbours of u1")
    held = []
    page.route(re.compile("neighbors|recommend|explain"), lambda route: held.append(route))
    page.open(films, "id=u2&pair=u3")
    panels = [page.locator(each) for each in ("#neighbors", "#suggestions", "#working")]
    for panel in panels:
        expect(panel).to_have_text("Loading…")
    expect(page.locator("#neighbors-title")).to_have_text("Neighbours")
    while held:
        held.pop().fulfill(status=503, json={"message": "it broke"})
    for panel in panels:
        expect(panel).to_have_text("Could not load this: it broke")
    page.unroute_all()
    page.open(films, "id=nobody&pair=u3")
    for panel in panels[::2]:
        expect(panel).to_contain_text("There is no user “nobody”")


@on_a_phone
def test_a_hung_service_is_not_live_and_a_starting_worker_is_named(page, five_users):
    starting = five_users.info() | {"worker_starting": True}
    page.route("**/v1/info*", lambda route: route.fulfill(json=starting), times=1)
    page.open(five_users)
    expect(page.locator("#problems")).to_contain_text("The worker is starting")
    expect(page.locator("#connection")).to_have_text("Live")
    page.route("**/v1/info*", lambda _: None)
    expect(page.locator("#connection")).to_have_text("Unavailable", timeout=10_000)


@on_a_desktop
def test_wide_features_are_shown(page, space):
    space.wait(space.rate_many((f"fan {n}", "viral", 1) for n in range(6000)))
    page.open(space)
    expect(page.locator("#wide dd")).to_have_text("1 item")
    expect(page.locator("#wide dt")).to_contain_text("for having many ratings")


@on_a_desktop
def test_hostile_ids_and_labels_stay_text(page, server, space):
    user, item, label = "<img src=x onerror=alert(1)>&id=#", "<svg onload=alert(2)>", "<i>it</i>"
    rows = [(who, what, n) for who in (user, "bob") for n, what in enumerate([item, "b", "c"], 1)]
    space.create()
    server.client.xadd(space._catalog.keys.log, {"user": user, "item": item, "rating": label})
    space.wait(space.rate_many([*rows, ("bob", "new", 3)]))
    space.items.label({"new": label})
    page.open(space)
    page.locator("#matches").get_by_role("link", name=user).click()
    expect(page.locator("#neighbors-title")).to_have_text(f"Neighbours of {user}")
    page.locator("#neighbors").get_by_role("link", name="bob").click()
    expect(page.locator("#pair-title")).to_have_text(f"{user} and bob")
    expect(page.locator("#shared")).to_contain_text(item)
    expect(page.locator("#suggestions")).to_contain_text(label)
    expect(page.locator("#rejections")).to_contain_text(f"rating={label}")
    expect(page.locator("main img, main i, [onload], [onerror]")).to_have_count(0)


@on_a_phone
def test_the_key_is_asked_for_and_an_outage_passes(tab, own_server):
    with serving(own_server.url, "locked", "--no-worker", STREAMSIM_API_KEY=KEY) as locked:
        tab.goto(locked.url)
        tab.get_by_label("API key").fill("wrong")
        tab.keyboard.press("Enter")
        expect(tab.locator("#refusal")).to_contain_text("That key is wrong")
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


@on_a_desktop
def test_the_docs_list_every_route_and_can_try_one(page, service):
    paths = service.client.get("/openapi.json").json()["paths"]
    page.goto(f"{service.url}/docs")
    expect(page.locator(".opblock")).to_have_count(sum(map(len, paths.values())))
    route = page.locator(".opblock", has=page.locator('[data-path="/v1/users/similarity"]'))
    route.locator(".opblock-summary-control").click()
    expect(route.locator("option", has_text="spearman")).to_have_count(1)
    route.get_by_role("button", name="Execute").click()
    expect(route.locator(".live-responses-table")).to_contain_text("unknown_id")
