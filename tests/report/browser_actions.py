"""Actions on the explorer and on reports that several browser tests share."""

import pandas as pd

SEARCH_BOX_LABEL = "Find a disease, microbe or exposure"
DESKTOP_VIEWPORT = {"width": 1280, "height": 800}

_READ_VIEWS_SCRIPT = """async (fragments) => {
  const readRow = (row) => ({
    cells: Object.fromEntries([...row.cells].map((cell) => [cell.dataset.heading, cell.textContent])),
    links: Object.fromEntries([...row.querySelectorAll("a")].map((a) => [a.closest("td").dataset.heading, a.hash])),
  });
  const readRows = (section) => [...section.querySelectorAll("tbody tr:not(.evidence)")].map(readRow);
  const views = [];
  for (const fragment of fragments) {
    location.hash = fragment;
    await new Promise((resolve) => setTimeout(resolve));
    const sections = [...document.querySelectorAll("section")];
    views.push({
      title: document.querySelector("h1").textContent,
      text: document.querySelector("main").textContent,
      tables: Object.fromEntries(sections.map((node) => [node.id.replace("section-", ""), readRows(node)])),
    });
  }
  return views;
}"""
_TABLE_IDS = ("diseases", "exposures", "established", "unestablished", "candidates", "papers", "cohorts", "taxa")
_COMPARISON_TABLE_IDS = ("opposite", "shared", "only1", "only2")


def read_views(page, fragments):
    """Visit each of `fragments` in the explorer `page`, and return its title, text and complete tables by ID."""
    all_rows_query = "".join(f"&{table_id}.rows=all" for table_id in (*_TABLE_IDS, *_COMPARISON_TABLE_IDS))
    return page.evaluate(_READ_VIEWS_SCRIPT, [fragment + all_rows_query for fragment in fragments])


def get_section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def get_row_labels(section):
    return section.locator("td.name").all_text_contents()


def submit_search(page, query):
    page.get_by_role("searchbox", name=SEARCH_BOX_LABEL).fill(query)
    page.keyboard.press("Enter")


def read_csv_as_text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def get_scroll_position(page):
    return page.evaluate("Math.round(scrollY)")
