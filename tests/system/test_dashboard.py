"""What the dashboard and `top` say of a cluster at work, and how the page behaves under its user's hands."""

import contextlib
import shutil
import signal

import numpy as np
import pytest
from selenium.webdriver.support.select import Select

import prorata
from helpers import SLOW, job_under_way, multiply, operands, up_with_gate, wait_for
from monitors import dashboard_process, top


class Page:
    def __init__(self, browser, server):
        self.browser, self.server, self.run = browser, server, browser.execute_script

    def text(self, element):
        return self.run("return byId(arguments[0]).textContent", element)

    def rows(self, table):
        return self.run("return [...byId(arguments[0]).rows].map(r => [...r.cells].map(c => c.textContent))", table)

    def health(self):
        return self.run("return byId('headline').className")

    def await_refreshes(self, count=2):
        for _ in range(count):
            before = self.run("return shown && shown.time")
            wait_for(lambda: self.run("return shown && shown.time") != before)


@pytest.fixture
def page_of(browser):
    with contextlib.ExitStack() as stack:

        def open_page(cluster):
            address, server = stack.enter_context(dashboard_process(cluster))
            stack.callback(browser.get_log, "browser")
            stack.callback(browser.get, "about:blank")
            browser.get(f"http://{address}/")
            page = Page(browser, server)
            page.await_refreshes(1)
            return page

        yield open_page


def test_a_product_in_waves_that_loses_an_agent_is_one_job(make_cluster, page_of):
    cluster = make_cluster([{**SLOW, "memory": "8MiB"}] * 4, keys="keys")
    up_with_gate(cluster)
    page = page_of(cluster)
    with job_under_way(cluster):
        wait_for(lambda: page.rows("jobs"))
        cluster.kill(2)
    wait_for(lambda: [row[2] for row in page.rows("jobs")] == ["done"])
    ((title, client, _, _, times, _, lost, rebuilt),) = page.rows("jobs")
    assert (title, client, times, lost) == ("6000 x 600 by 600 x 300", "default", "1", "n2") and int(rebuilt) > 0
    assert "Lost: n2. Blocks rebuilt" in page.text("job-caption") and "of n2's" in page.text("job-caption")


def test_products_in_a_loop_show_as_one_row_with_their_rate_and_bottleneck(make_cluster, page_of):
    cluster = make_cluster(3, keys="keys")
    cluster.up()
    a, x = operands(600, 40, 1)
    page = page_of(cluster)
    with prorata.connect(cluster.file) as client, top(cluster) as terminal:
        stored, count = client.put("A", a), 0

        def shows_the_rate():
            nonlocal count
            for _ in range(200):
                stored @ x
                count += 1
            return page.run("return shown.history.products_per_second.some(rate => rate > 0) && shown.load.gflops > 0")

        wait_for(shows_the_rate)
        terminal.tmux("send-keys", "h")
        wait_for(lambda: shows_the_rate() and "held back by" in terminal.shows("products/s", "traffic", "for default"))
        assert "products a second" in page.text("load-caption") and "Held back by" in page.text("load-caption")
    wait_for(lambda: page.rows("jobs")[0][4] == str(count))
    products, put = page.rows("jobs")
    assert products[:3] == ["@A by 40 x 1", "default", "done"] and put[0] == "put @A" and put[5] != "0 s"
    for chart in ("utilisation", "bytes_per_second", "memory"):
        series = page.run(f"return Chart.getChart('{chart}').data.datasets.map(s => s.data.map(p => p.y))")
        assert len(series) == 3 and all(map(any, series))


def test_the_headline_shows_a_lost_matrix_wrong_keys_and_a_server_that_hangs(make_cluster, page_of):
    cluster = make_cluster(3, keys="keys", repair_after="never")
    cluster.up()
    with prorata.connect(cluster.file) as client:
        client.put("A", np.ones((900, 40)))
    page = page_of(cluster)
    wait_for(lambda: page.health() == "good")
    page.server.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: page.health() == "bad" and "no news from the dashboard's server" in page.text("headline"))
        assert page.run("return getComputedStyle(document.querySelector('main')).opacity") == "0.45"
    finally:
        page.server.send_signal(signal.SIGCONT)
    wait_for(lambda: page.health() == "good" and page.run("return document.body.className") == "")

    for index in (0, 1):
        cluster.kill(index)
    cluster.up()
    wait_for(lambda: page.text("headline") == "'A' is lost; 3 of 3 up, settled")
    assert page.health() == "bad"

    stranger = make_cluster(cluster.nodes, keys="keys")
    page = page_of(stranger)
    wait_for(lambda: page.text("headline") == "the keys seem wrong for 3 agents")
    for public in cluster.folder.glob("keys/node.*.public"):
        shutil.copy(public, stranger.folder / "keys")
    assert "the keys seem wrong for 3 agents" in stranger.run("top", "--once").stdout


def test_refreshes_keep_the_users_selection_and_choices(make_cluster, page_of, browser):
    cluster = make_cluster([{"name": f"workstation-0{number}.physics.example.org"} for number in range(3)])
    cluster.up()
    multiply(cluster, *operands(300, 30, 3))
    page = page_of(cluster)
    assert len(set(page.run("return [...document.querySelectorAll('#nodes text')].map(t => t.textContent)"))) == 3

    Select(browser.find_element("id", "job-choice")).select_by_index(1)
    Select(browser.find_element("id", "agreement-choice")).select_by_value("job")
    caption = page.text("job-caption")
    with prorata.connect(cluster.file) as client:
        elements = ["byId('agents').rows[1]", "byId('events').lastChild", "byId('job-caption')"]
        for number, selected in enumerate(elements):
            text = page.run(f"getSelection().selectAllChildren({selected}); return String(getSelection())")
            for size in range(7):  # so that the server forgets the chosen job
                client.put(f"m{number}-{size}", np.ones((size + 1, 2)))
            page.await_refreshes()
            assert len(text) > 20 and page.run("return String(getSelection())") == text
    browser.refresh()
    page.await_refreshes(1)
    assert not any("300 x 30" in row[0] for row in page.rows("jobs")) and page.text("job-caption") == caption
    assert page.run("return byId('agreement-choice').value") == "job" and browser.get_log("browser") == []


def test_the_charts_follow_the_theme(trio, page_of, browser):
    page = page_of(trio)
    colours = "return Object.values(Chart.instances).map(chart => chart.options.scales.x.ticks.color)"
    for theme, colour in (("dark", "#9aa5b3"), ("light", "#5d6877")):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        wait_for(lambda: page.run(colours) == [colour] * 8)
    assert browser.get_log("browser") == []
