"""Print the size of the atlas's explorer, and its load and render times in Chromium.

Each time is given as elapsed time and as the CPU time of the page's main thread, which other processes affect less.

Usage: python -m benchmarks.pages [EXPLORER.html]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd
from playwright.sync_api import sync_playwright

from benchmarks.processes import Installation
from microbelink.report.text import format_markdown_table

VIEWS = {
    "disease": {"disease": "Inflammatory Bowel Diseases"},
    "microbe": {"microbe": "Bacteroides"},
    "pair": {"disease": "Colorectal Neoplasms", "microbe": "Fusobacterium"},
    "compare": {"disease": "Inflammatory Bowel Diseases", "other": "Colorectal Neoplasms"},
    "exposure": {"exposure": "microbial load"},
}
SEARCH_TEXTS = ("b", "bact", "chrons disease", "akermansia")
WAIT_FOR_PAINT = "await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));"
OPEN_SCRIPT = f"""async () => {{
  if (!document.querySelector("h1")) {{
    const root = document.getElementById("page");
    await new Promise((resolve) => new MutationObserver(resolve).observe(root, {{ childList: true }}));
  }}
  {WAIT_FOR_PAINT}
}}"""
NAVIGATE_SCRIPT = f"async (fragment) => {{ location.hash = fragment; {WAIT_FOR_PAINT} }}"
SEARCH_SCRIPT = f"""async (searchText) => {{
  const searchInput = document.querySelector("header input");
  searchInput.value = searchText;
  searchInput.dispatchEvent(new Event("input"));
  {WAIT_FOR_PAINT}
}}"""


def measure_explorer(page, path):
    """Open the explorer at `path` in the browser `page`, and return a row of timings for each action."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def get_cpu_seconds():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

    def measure_action(description, run_action, *arguments):
        start_cpu_seconds = get_cpu_seconds()
        start_time = time.perf_counter()
        run_action(*arguments)
        seconds = time.perf_counter() - start_time
        return {"Action": description, "Elapsed, s": seconds, "CPU, s": get_cpu_seconds() - start_cpu_seconds}

    def open_explorer():
        page.goto(path.resolve().as_uri())
        page.evaluate(OPEN_SCRIPT)

    # The first navigation starts the renderer process for files, whose CPU time is then comparable between actions.
    page.goto(Path(__file__).resolve().parent.as_uri())
    rows = [measure_action("Open", open_explorer)]
    for view, parameters in VIEWS.items():
        fragment = f"{view}?{urlencode(parameters)}"
        rows.append(measure_action(f"First {view} view", page.evaluate, NAVIGATE_SCRIPT, fragment))
    rows += [measure_action(f"Search for {text!r}", page.evaluate, SEARCH_SCRIPT, text) for text in SEARCH_TEXTS]
    return rows


def main():
    """Print the measurements of the explorer that the command line names, or else of a new one."""
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        path = Path(sys.argv[1]) if sys.argv[1:] else Path(directory, "explorer.html")
        if not sys.argv[1:]:
            Installation(Path(directory, "cache")).measure_command("explorer", path)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        rows = measure_explorer(browser.new_page(), path)
        print(f"Size: {path.stat().st_size / 1e6:.2f} MB\n")
    print(format_markdown_table(pd.DataFrame(rows).round(3).astype("str")))


if __name__ == "__main__":
    main()
