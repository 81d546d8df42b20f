"""The manual's examples of the Python client work, and print what it shows."""

import pytest

from tests.docs.pages import ROOT, assert_python_is_as_shown

PAGES = [
    str(page.relative_to(ROOT))
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if "from pickwell_client import" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES)
def test_a_page_s_python_prints_what_it_shows(page):
    assert_python_is_as_shown(page)
