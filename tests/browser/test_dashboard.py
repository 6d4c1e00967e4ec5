"""A person follows a job to its report in Chromium, among names that are markup. `.ci/browser` runs this."""

import json
import os
import random
import re
import shutil
import ssl
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect, sync_playwright

JAM = os.environ["JAM_BINARY"]
SITES = ["north", "<img src=x onerror=alert(1)>"]
COLUMN = "</style><script>alert(2)</script>" + "_very_long" * 12
CLASS = "<b onclick='alert(3)'>fraud</b>"
LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Hub:
    """A coordinator under TLS, and the commands that its admin runs."""

    def __init__(self, folder: Path, processes: ExitStack) -> None:
        self.folder, self.processes = folder, processes
        self.coordinator = self.start("coordinator", "--state", "hub", "--listen", "127.0.0.1:0")
        self.url = next(entry["url"] for entry in map(json.loads, self.coordinator.stdout or []) if "url" in entry)

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [JAM, *arguments], cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self.processes.enter_context(process)
        self.processes.callback(process.kill)
        return process

    def run(self, *arguments: str, credentials: str = "hub/admin.pem") -> str:
        command = [JAM, *arguments, "--credentials", credentials]
        return subprocess.check_output(command, cwd=self.folder, text=True, timeout=120).strip()

    def start_site(self, index: int) -> subprocess.Popen[str]:
        draws = random.Random(index)
        rows = [(draws.uniform(1, 100), draws.random()) for _ in range(1500)]
        lines = [f"{a:.2f},{b:.3f},{CLASS if a * b + draws.gauss(0, 5) > 65 else 'honest'}\n" for a, b in rows]
        (self.folder / f"{index}.csv").write_text(f"amount,{COLUMN},outcome\n" + "".join(lines))
        invite = self.run("invite", SITES[index])
        # A guarded booster stops once noise hides its progress, which is too soon for a page to be watched.
        terms = ["--sums", "exact", "--state", f"site-{index}"]
        return self.start("agent", "--invite", invite, *terms, "--data", f"{index}.csv")

    def score(self, rows: list[dict[str, float]]) -> None:
        key = self.run("invite", "checkout", "--role", "scorer")
        body, headers = json.dumps({"rows": rows}).encode(), {"Authorization": f"Bearer {key}"}
        trust = ssl.create_default_context(cafile=self.folder / "hub/authority.pem")
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        )
        opener.open(urllib.request.Request(f"{self.url}/v1/models/fraud/score", body, headers)).close()


@pytest.fixture
def hub(tmp_path: Path) -> Iterator[Hub]:
    with ExitStack() as processes:
        yield Hub(tmp_path, processes)


@pytest.fixture
def page() -> Iterator[Page]:
    """It fails the test if a page throws, breaks its own policy, opens a dialog or asks another host for anything."""
    faults: list[str] = []
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=LOOPBACK_ONLY).new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: faults.append(line.text) if "Security Policy" in line.text else None)
        local = ("http://127.0.0.1:", "file:")
        page.on("request", lambda request: None if request.url.startswith(local) else faults.append(request.url))
        yield page
    assert faults == []


def check_layout(page: Page) -> None:
    """The page has its style, holds no element made from a name, and never scrolls sideways."""
    expect(page.locator(".brand")).to_have_css("font-weight", "700")
    assert page.locator("main img, main b, main script").count() == 0
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_from_an_empty_federation_to_a_report(hub: Hub, page: Page) -> None:
    hub.run("join", hub.run("invite", "analyst", "--role", "analyst"), credentials="analyst.pem")
    address = next(iter(hub.start("dashboard", "--credentials", "analyst.pem").stdout or [])).strip()
    page.goto(address)
    expect(page.locator("#sites")).to_contain_text("No site has connected yet")

    # Nothing below reloads the page: it keeps itself up to date.
    agents = [hub.start_site(index) for index in range(len(SITES))]
    for site in SITES:
        expect(page.locator("#sites tr", has_text=site)).to_contain_text("connected")
    train = ["train", "--label", "outcome", "--name", "fraud", "--amount", "amount", "--review-cost", "5"]
    slow = ["--learners", "joint-booster", "--set", "joint-booster.rate=0.001"]
    hub.start(*train, *slow, "--credentials", "hub/admin.pem")
    running = page.locator("#running")
    expect(running.locator("svg path")).to_have_count(1)
    step = re.search(r"step \d+,", running.inner_text())
    assert step
    expect(running).not_to_contain_text(step[0])
    expect(running).to_contain_text("Fitting members")
    hub.run("cancel", "j-1")
    expect(page.locator("#jobs tr", has_text="j-1")).to_contain_text("cancelled")

    hub.run(*train, "--learners", "rules,joint-booster")
    hub.score([{"amount": 1 + row % 99, COLUMN: 0.99} for row in range(600)])
    expect(page.locator("#models")).to_contain_text("large shift")
    agents[0].kill()
    expect(page.locator("#sites tr", has_text="north")).to_contain_text("reconnecting")
    check_layout(page)

    page.get_by_role("link", name="j-2").click()
    expect(page.get_by_role("img", name="Held-out log loss")).to_be_visible()
    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="fraud", exact=True).click()
    expect(page.locator("#traffic dd").first).to_contain_text("600")
    expect(page.locator("#drift tbody tr").first).to_contain_text(COLUMN)
    check_layout(page)

    page.get_by_role("link", name="Report", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    saved = hub.folder / download.value.suggested_filename
    download.value.save_as(saved)
    for url in (page.url, saved.as_uri()):
        page.goto(url)
        for section, name in (("gains", SITES[1]), ("held-out", CLASS), ("columns", COLUMN), ("rules", CLASS)):
            expect(page.locator(f"#{section}")).to_contain_text(name)
        expect(page.get_by_role("img", name="Money saved")).to_be_visible()
        check_layout(page)

    page.goto(address)
    hub.run("revoke", "analyst")
    expect(page.get_by_role("heading", level=1)).to_have_text("This page needs credentials")
    expect(page.locator("#sites")).to_have_count(0)
    expect(page.get_by_role("alert")).to_be_hidden()
    hub.coordinator.kill()
    expect(page.get_by_role("alert")).to_contain_text("out of date")
