"""Browser fixtures. Any console error, dialog or request to a remote host fails the test."""

import shutil
from functools import cache

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tests.helpers import make_findings
from tests.profiles import IS_THOROUGH
from tests.report.page_assertions import XSS_PAYLOAD

TIMEOUT_MS = 20_000
POLL_INTERVAL_MS = 100
PHONE_VIEWPORT = {"width": 390, "height": 800}
LOCAL_URL_PREFIXES = ("file:", "data:", "blob:", "http://127.0.0.1:")
PARTIAL_DOWNLOAD_SUFFIXES = (".crdownload", ".part")
EXECUTABLE_NAMES = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}

FIREFOX_PREFERENCES = {
    "browser.download.folderList": 2,
    # After a download, the downloads panel or a tab with the file would take the keyboard focus.
    "browser.download.alwaysOpenPanel": False,
    "browser.download.panel.shown": True,
    "browser.download.viewableInternally.enabledTypes": "",
}

BROWSER_NAMES = list(EXECUTABLE_NAMES) if IS_THOROUGH else ["chromium"]
in_every_browser = pytest.mark.parametrize("browser", BROWSER_NAMES, indirect=True)


@pytest.fixture(scope="session")
def download_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


# Playwright keeps an event loop running in the main thread, where no second loop can start, so it ends per module.
@pytest.fixture(scope="module")
def launch_browser(skip_or_fail_test, download_directory):
    """Yield a function that returns the running browser with a given name, and launches it at the first call."""

    @cache
    def launch(browser_name):
        executable_path = next(filter(None, map(shutil.which, EXECUTABLE_NAMES[browser_name])), None)
        if executable_path is None:
            skip_or_fail_test(f"needs {browser_name} on the PATH")
        if browser_name == "chromium":
            return playwright.chromium.launch(executable_path=executable_path, downloads_path=download_directory)
        # This channel drives an unpatched Firefox through WebDriver BiDi.
        return playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=executable_path,
            downloads_path=download_directory,
            firefox_user_prefs=FIREFOX_PREFERENCES | {"browser.download.dir": str(download_directory)},
        )

    with sync_playwright() as playwright:
        yield launch


@pytest.fixture
def browser(request, launch_browser):
    """Return Chromium, or each browser in turn for a test that is marked with `in_every_browser`."""
    return launch_browser(getattr(request, "param", "chromium"))


@pytest.fixture(scope="session")
def data_file(tmp_path_factory):
    """Return the path of a findings table that includes markup, a formula, a subtype and a strongly graded pair."""
    findings = make_findings()
    first_row = findings.head(1)
    extra_rows = [
        first_row.assign(microbe=XSS_PAYLOAD),
        first_row.assign(microbe="=SUM(A1)"),
        first_row.assign(disease="Ileal Crohn's disease", pmid=2001),
        *(
            first_row.assign(microbe="Agathobacter rectalis", direction="decreased", pmid=pmid)
            for pmid in range(3001, 3006)
        ),
        first_row.assign(microbe="Agathobacter rectalis", direction=None, pmid=3999),
        first_row.assign(microbe="Agathobacter rectalis", direction="decreased", pmid=3998, site="saliva"),
    ]
    path = tmp_path_factory.mktemp("pages") / "data.csv"
    pd.concat([findings, *extra_rows]).to_csv(path, index=False)
    return path


@pytest.fixture
def download_by_click(download_directory):
    """Return a function that presses a button, optionally within `container`, and returns the downloaded file's path.

    It polls the download directory, because Playwright emits no download event for an unpatched Firefox.
    """

    def download_file(page, button_name, container=None):
        existing_paths = set(download_directory.iterdir())
        (container or page).get_by_role("button", name=button_name).first.press("Enter")
        for _ in range(TIMEOUT_MS // POLL_INTERVAL_MS):
            page.wait_for_timeout(POLL_INTERVAL_MS)
            new_paths = set(download_directory.iterdir()) - existing_paths
            complete_paths = [path for path in new_paths if path.suffix not in PARTIAL_DOWNLOAD_SUFFIXES]
            if complete_paths and complete_paths[0].stat().st_size:
                return complete_paths[0]
        pytest.fail(f"The button {button_name!r} downloaded no file within {TIMEOUT_MS} ms.")

    return download_file


@pytest.fixture
def page(browser):
    errors = []

    def record_console_error(message):
        if message.type == "error":
            errors.append(message.text)

    def record_remote_request(request):
        if not request.url.startswith(LOCAL_URL_PREFIXES):
            errors.append(request.url)

    page = browser.new_page(viewport=PHONE_VIEWPORT)
    page.on("console", record_console_error)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: errors.append(dialog.message))
    page.on("request", record_remote_request)
    page.set_default_timeout(TIMEOUT_MS)
    yield page
    page.close()
    assert not errors
