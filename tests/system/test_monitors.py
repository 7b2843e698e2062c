"""`top` in a real terminal, the dashboard in a real browser, and /metrics before promtool."""

import contextlib
import json
import re
import socket
import subprocess

import pytest

from helpers import (
    ODD_NAME, SLOW, endpoint, installed, job_under_way, multiply, operands, running, save, up_with_gate, wait_for
)
from monitors import dashboard, request, top
from rig.cluster import PROGRAM, run


@pytest.mark.parametrize("job", [{}, {"job": {"rows": 100}, "arrivals": {"jobs": 2}}])
def test_the_simulators_report_draws_its_plots_and_keeps_names_as_text(browser, tmp_path, job):
    title = "</script>" + ODD_NAME
    (tmp_path / "s.yaml").write_text(json.dumps({"title": title, "nodes": [{"count": 3, "capacity": 1}], **job}))
    assert run("simulate", tmp_path / "s.yaml", "--report", tmp_path / "r.html").returncode == 0
    browser.get((tmp_path / "r.html").as_uri())
    assert browser.title == title and "p99" in browser.find_element("id", "heading").text
    points = browser.execute_script("return Object.values(Chart.instances).map(c => c.data.datasets[0].data.length)")
    assert len(points) == 2 and all(points)
    heading, terms, meanings = (
        [cell.text for cell in browser.find_elements("css selector", cells)] for cells in ("th", "dt", "dd")
    )
    assert terms == heading and all(len(meaning) > 15 for meaning in meanings)
    last_tooltip = """const chart = Chart.getChart('plot1'), {data} = chart.data.datasets[0];
        const index = data.findLastIndex(point => point.y > 0);
        chart.tooltip.setActiveElements([{datasetIndex: 0, index}], {x: 0, y: 0});
        return [chart.tooltip.body[0].lines[0], data[index].y]"""
    text, value = browser.execute_script(last_tooltip)
    assert value > 0 and float(text.rpartition(": ")[2]) == pytest.approx(value, rel=0.01)
    styles = "return Chart.getChart('plot0').data.datasets.map(s => [s.borderWidth, s.borderDash].join())"
    assert len(set(browser.execute_script(styles))) == len(browser.execute_script(styles))


def test_both_monitors_show_a_death_in_mid_job_and_a_newcomer(make_cluster, browser):
    cluster = make_cluster([SLOW] * 6, keys="keys")
    newcomer = cluster.nodes.pop()
    cluster.write()
    up_with_gate(cluster)

    def page_shows(*texts):
        wait_for(lambda: all(text in browser.execute_script("return document.body.innerText") for text in texts))

    with top(cluster) as terminal, dashboard(cluster) as address:
        browser.get(f"http://{address}/")
        terminal.shows("5 of 5 up, settled", "standing agreement of 5 agents", "spread (log)")
        page_shows("5 of 5 up, settled", "5 agents settled in")
        with job_under_way(cluster):
            cluster.kill(2)
        terminal.shows("4 of 5 up, settled", "standing agreement of 4 agents", "blocks rebuilt", "n2     down")
        page_shows("4 of 5 up, settled", "n2 is down", "4 agents settled in", "of n2's")
        chart = "return Chart.getChart('timeline').data.datasets.map(series => series.data.map(bar => bar.name))"
        rebuilt, data, parity, _ = browser.execute_script(chart)
        assert "n2" in rebuilt and {"n0", "n1", "n3", "n4"} <= set(data) and parity
        assert browser.execute_script("return document.querySelectorAll('#links path').length") == 8

        cluster.nodes.append(newcomer)
        cluster.write()
        cluster.reload()
        cluster.start(5)
        terminal.shows("5 of 6 up, settled", "standing agreement of 5 agents")
        page_shows("5 of 6 up, settled", "n5 is up")
        assert browser.get_log("browser") == []
        browser.get("about:blank")


def test_the_monitors_follow_a_stored_matrix_through_a_loss_and_its_repair(make_cluster, browser):
    cluster = make_cluster(4, repair_after="never")
    scraped = cluster.nodes[0]["metrics"] = f"127.0.0.1:{cluster.reserve_port()}"
    cluster.write()
    cluster.up()
    cluster.report("put", "kept", *save(cluster.folder, a=operands(900, 40, 1)[0]))

    def all_show(state, can_lose, rebuilt):
        line = rf"kept +900 x 40 +float64 +float64 +[0-9.]+ KiB +{can_lose} +{state} +{rebuilt}"
        wait_for(lambda: re.search(line, terminal.shows("can lose")))
        cells = "return [...byId('matrices').querySelectorAll('td')].map(cell => cell.textContent)"
        wait_for(lambda: browser.execute_script(cells) == ["kept", state, "900 x 40", "float64", can_lose, rebuilt])
        samples = (f'can_lose{{matrix="kept"}} {can_lose}\n', f'rebuilt{{matrix="kept"}} {int(rebuilt == "yes")}\n')
        wait_for(lambda: all(sample in request(scraped, "/metrics")[1] for sample in samples))

    with top(cluster) as terminal, dashboard(cluster) as address:
        browser.get(f"http://{address}/")
        all_show("whole", "1", "never")
        cluster.kill(3)
        all_show("degraded", "0", "never")
        cluster.settings["repair_after"] = "100ms"
        cluster.write()
        cluster.reload()
        all_show("whole", "1", "yes")
        browser.get("about:blank")


def test_top_takes_keys_and_a_new_size(trio):
    multiply(trio, *operands(300, 30, 3))
    with top(trio) as terminal:
        terminal.shows("3 of 3 up, settled", "rtt ms")
        before = trio.report("top")["agreements"][0]["id"]
        terminal.tmux("send-keys", "a", "b", "j")
        terminal.shows("outliers", "a job's agreement")
        wait_for(lambda: trio.report("top")["agreements"][0]["id"] != before)
        terminal.tmux("resize-window", "-x", 20, "-y", 3)
        terminal.tmux("resize-window", "-x", 150, "-y", 40)
        assert len(terminal.shows("rtt ms", "outliers", "q quit").splitlines()) == 40
        terminal.tmux("send-keys", "q")
        terminal.shows("status 0")


def test_top_scrolls_through_200_dead_nodes(make_cluster):
    with top(make_cluster(200)) as terminal:
        terminal.shows("0 of 200 up", "n0 ")
        terminal.tmux("send-keys", "End")
        terminal.shows("n199 ", "-200 of 200")


def test_off_a_terminal_top_prints_plain_reports(trio):
    with running(PROGRAM, "top", "-c", trio.file, stdout=subprocess.PIPE, text=True) as monitor:
        report = "".join(iter(monitor.stdout.readline, "\n"))
        monitor.terminate()
        assert monitor.wait(30) == 0
    assert "3 of 3 up, settled" in report and "outliers" in report and "\x1b" not in report


def test_names_stay_text_and_the_page_needs_nothing_else(make_cluster, browser):
    cluster = make_cluster([{"name": ODD_NAME}] + [{}] * 23, name="</title>" + ODD_NAME)
    cluster.up()
    a, x = operands(3000, 10, 2)
    multiply(cluster, a, x)
    cluster.report("put", ODD_NAME, cluster.folder / "a.npy")
    multiply(cluster, a, x, stored="@" + ODD_NAME)
    with dashboard(cluster) as address:
        browser.get(f"http://{address}/")
        wait_for(lambda: f"@{ODD_NAME} by" in browser.execute_script("return byId('job-caption').textContent"))
        assert browser.execute_script("return byId('agents').rows[0].cells[0].textContent") == ODD_NAME
        assert browser.execute_script("return [document.images.length, byId('nodes').children.length]") == [0, 24]
        fetched = browser.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)")
        assert set(fetched) == {f"http://{address}/api/cluster"} and browser.get_log("browser") == []
        browser.get("about:blank")


def test_the_dashboard_is_read_only_and_bounded(trio):
    with dashboard(trio) as address, contextlib.ExitStack() as idle:
        assert request(address, "/api/cluster", "POST")[0] == 405
        assert request(address, "/../etc/passwd")[0] == 404
        assert request(address, "/", Host="rebound.example")[0] == 403
        assert request(address, "/", Cookie="x" * 20000)[0] == 431
        silent = [idle.enter_context(socket.create_connection(endpoint(address), 30)) for _ in range(200)]
        assert json.loads(request(address, "/api/cluster?now")[1])["headline"] == "3 of 3 up, settled"
        assert [caller.recv(1) for caller in silent] == [b""] * 200


def test_metrics_pass_promtool_and_agree_with_status(make_cluster):
    cluster = make_cluster([{"capacity": 30}, {"name": ODD_NAME}], name=ODD_NAME)
    address = cluster.nodes[0]["metrics"] = f"127.0.0.1:{cluster.reserve_port()}"
    cluster.write()
    cluster.up()

    def scrape():
        text = request(address, "/metrics")[1]
        check = [installed("promtool"), "check", "metrics"]
        checked = subprocess.run(check, input=text, capture_output=True, text=True)
        assert (checked.returncode, checked.stderr) == (0, "")
        return dict(line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")

    assert scrape()["prorata_block_seconds_count"] == "0"
    multiply(cluster, *operands(2000, 200, 50))
    wait_for(lambda: any(name.startswith("prorata_link_round_trip_seconds") for name in scrape()))
    times = cluster.report("status")["agents"][0]["block_times"]
    assert 0 < times["q1"] <= times["median"] <= times["q3"] <= times["max"] and 0 <= times["outliers"] < 1
    samples = scrape()
    assert float(samples['prorata_block_seconds{quantile="0.5"}']) == times["median"]
    assert float(samples["prorata_share_ratio"]) == pytest.approx(0.75, rel=1e-3)
