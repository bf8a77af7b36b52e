import runpy

from helpers import ROOT


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts/api_reference.py"))
    current = script["PAGE"].read_text("utf-8") == script["page"]()
    assert current, "Run: python scripts/api_reference.py"
