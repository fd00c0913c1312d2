"""A Playwright page in the system's Chromium."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-first-run",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


def find_chromium():
    if path := next(filter(None, map(shutil.which, NAMES)), None):
        return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"No browser on PATH: install one of {', '.join(NAMES)}.")


@asynccontextmanager
async def browser_page(url, *, width=1100, height=800, scale=1):
    """Opens the URL. An uncaught error in the page's scripts fails the test."""
    executable = find_chromium()
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=executable, args=OFFLINE) as browser,
    ):
        page = await browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=scale)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        await page.goto(url)
        yield page
        assert errors == []
