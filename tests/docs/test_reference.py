import runpy
from pathlib import Path

import lookdown

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_is_that_of_the_code():
    page = (DOCS / "reference.md").read_text("utf-8")
    assert page == runpy.run_path(DOCS / "reference.py")["reference"](), "Run `python docs/reference.py`."
    assert [name for name in lookdown.__all__ if f"## {name}\n" not in page and f"`lookdown.{name}" not in page] == []
