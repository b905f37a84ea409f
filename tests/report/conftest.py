"""The browser fixtures, and the explorer that several modules open."""

import pytest

import microbelink as ml
from microbelink.prediction.selection import CandidateSelection
from microbelink.report.explorer import render_explorer_page
from tests.browser_fixtures import *  # noqa: F403


@pytest.fixture(scope="session")
def predictor(data_file):
    return ml.fit(data_file)


@pytest.fixture(scope="session")
def explorer_file(predictor, data_file):
    path = data_file.with_name("explorer.html")
    path.write_bytes(render_explorer_page(predictor, None, CandidateSelection(), []))
    return path


@pytest.fixture
def explorer_page(page, explorer_file):
    page.goto(explorer_file.as_uri())
    page.locator("h1").wait_for()
    return page
