"""Layout and accessibility assertions that apply to every HTML page."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

XSS_PAYLOAD = '</script><img src=x onerror="alert(1)">'
_HAS_HORIZONTAL_OVERFLOW_SCRIPT = (
    '[...document.querySelectorAll("html, .table-container")].some(node => node.scrollWidth > node.clientWidth + 1)'
)


def assert_accessible_layout(page):
    """Assert that `page` has no horizontal overflow, and that axe reports no serious or critical violation."""
    expect(page.locator("h1")).to_be_visible()
    assert not page.evaluate(_HAS_HORIZONTAL_OVERFLOW_SCRIPT)
    serious_violations = [
        (violation["id"], violation["nodes"][0]["html"])
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]
    assert not serious_violations
