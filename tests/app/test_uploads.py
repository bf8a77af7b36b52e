"""An upload is only ever data. These need neither Streamlit nor a browser."""

import socket
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from outbreaklab import api
from outbreaklab.api import _app
from outbreaklab.app.uploads import save_upload, words
from outbreaklab.config.compose import compose
from outbreaklab.errors import UserError


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("données (1).CSV", "données (1).CSV"),
        ("../../up.csv", "up.csv"),
        ("C:\\Users\\me\\up.xlsx", "up.xlsx"),
        ("*::${x}.csv", "_____x_.csv"),
        (".csv", "upload.csv"),
    ],
)
def test_an_upload_stays_in_its_folder(workspace, name, saved):
    assert save_upload(name, b"a,b", workspace) == workspace / saved
    assert [path.read_bytes() for path in Path().iterdir()] == [b"a,b"]


@pytest.mark.parametrize("name", ["config.yaml", "model.pkl", "cases.csv.gz", "noending"])
def test_only_tables_are_taken(workspace, name):
    with pytest.raises(UserError, match="is not a table"):
        save_upload(name, b"", workspace)
    assert list(workspace.iterdir()) == []


@given(st.text("ab ,=$'{}[]:\\é0", min_size=1))
@example("${oc.env:HOME}")
@example("{_target_: os.system}")
@example("null")
@example('5" pipe, [x]')
def test_a_column_name_stays_text(name):
    options = {"data.date": name, "data.signals": [name, "other"], "data.sheet": ""}
    data = compose(["data=csv", "data.path=x", *words(options)])["data"]
    assert (data["date"], data["signals"], "sheet" in data) == (name, [name, "other"], False)


def test_the_command_names_what_stops_it(monkeypatch):
    with pytest.raises(UserError, match="no option host"):
        api.app("host=example")
    monkeypatch.setattr(_app, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"\[app\]"):
        api.app()
    monkeypatch.setattr(_app, "find_spec", lambda name: name)
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(UserError, match="not free"),
    ):
        api.app(f"port={taken.getsockname()[1]}")
