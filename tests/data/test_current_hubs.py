"""Named hubs as their publishers have them now, from a local server that answers as GitHub does."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest
from helpers import QUICK, cases, make_hub, on_loopback, with_vintages

from outbreaklab import api
from outbreaklab.config.compose import compose
from outbreaklab.data.sources import download
from outbreaklab.errors import UserError
from outbreaklab.hubs.source import PublishedHub


def tree_of(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    hashed = subprocess.run(
        ["git", "hash-object", "--stdin-paths"],
        input="".join(f"{path.resolve()}\n" for path in files),
        capture_output=True,
        text=True,
        check=True,
    )
    entries = [
        {"path": path.relative_to(folder).as_posix(), "type": "blob", "sha": sha}
        for path, sha in zip(files, hashed.stdout.split(), strict=True)
    ]
    return json.dumps({"tree": entries, "truncated": False}).encode()


@contextmanager
def github(lists=True, refusals=()):
    """Serves `site/OWNER/NAME/REVISION`. Yields its address, and each request's path and status."""
    answered, refusals = [], list(refusals)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name, headers = unquote(self.path).lstrip("/").partition("?")[0], {}
            path = Path("site", name.removeprefix("repos/").replace("/git/trees", ""))
            if name.startswith("repos/"):
                status, content = (200, tree_of(path)) if lists and path.is_dir() else (403, b"")
            elif refusals:
                status, content, headers = 429, b"", {"Retry-After": refusals.pop()}
            else:
                status, content = (200, path.read_bytes()) if path.is_file() else (404, b"")
            answered.append((name, status))
            self.send_response(status)
            for key, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(key, str(value))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with on_loopback(Handler) as address:
        yield address, answered


def named(url):
    hub = ["data.repository=team/hub", "data.replay_revision=abc", "data.checksums={}"]
    return ["data=flusight", f"data.url={url}", *hub, "data.target=null", "data.totals=[]"]


@pytest.fixture
def submission():
    """A team's file for a round that only the main branch has."""
    make_hub("site/team/hub/abc", with_vintages(cases(40)))
    hub = make_hub("site/team/hub/main")
    made = api.forecast("data=hub", f"data.path={hub}", "model=stf", "round=2024-01-20", *QUICK)
    shutil.copytree(made.out / "model-output", hub / "model-output")
    return next(made.out.glob("model-output/*/*.csv"))


@pytest.mark.parametrize("lists", [True, False])
def test_this_seasons_round_is_valid_and_scored_unless_the_hub_is_pinned(submission, lists):
    with github(lists) as (url, answered):
        assert not api.validate(str(submission), *named(url)).failed
        scored = api.score(*named(url), "score.models=outbreaklab-stf")
        assert api.validate(str(submission), *named(url), "data.revision=abc").failed
        replay = api.run(*named(url), "model=baseline", *QUICK)
    assert scored.tables["scores"]["tasks"].tolist() == [12, 12]
    assert "revision: main" in (scored.out / "config.yaml").read_text()
    assert (
        "ends on 2023-10-07. For the hub as it is now, add data.revision=main." in replay.notes[0]
    )
    assert (404 in dict(answered).values()) == (not lists)


def test_an_experiment_pins_its_hub():
    pinned, plain = (
        compose([word])["data"] for word in ("experiment=flusight_ensemble", "data=flusight")
    )
    assert (pinned["revision"], plain.get("revision")) == (plain["replay_revision"], None)


def test_a_round_without_outcomes_is_named(submission):
    words = ["data=hub", "data.path=site/team/hub/main"]
    api.forecast(*words, "model=stf", "out=newest", *QUICK)
    assert "forecasts from 2024-03-02." in api.score(*words, "score.runs=[newest]").notes[-1]


@pytest.mark.parametrize("lists", [True, False])
def test_a_corrected_snapshot_is_fetched_again(lists):
    folder = make_hub("site/team/hub/main", cases()) / "target-data"
    (folder / "time-series.csv").unlink()
    (snapshots := folder / "ERVISS/snapshots").mkdir(parents=True)
    for day, length in (("2024-02-20", 59), ("2024-02-27", 60)):
        cases()[:length].to_csv(snapshots / f"{day}-wk_inc_cases.csv", index=False)
    options = {"target": "wk inc cases", "snapshots": "ERVISS", "first_snapshot": "2024-02-20"}
    with github(lists) as (url, answered):
        hub = PublishedHub(
            path="hub", url=url, repository="team/hub", until="2024-03-01", **options
        )
        assert hub.newest().load().values[0, -1] != 7
        cases()[:60].assign(value=7).to_csv(snapshots / "2024-02-27-wk_inc_cases.csv", index=False)
        answered.clear()
        assert hub.newest().load().values[0, -1] == 7
    # With a list of files, the one that changed is the only one fetched.
    assert (len(answered) == 2) == lists


def test_a_busy_publisher_is_given_the_pause_that_it_asks_for(monkeypatch):
    make_hub("site/team/hub/abc")
    monkeypatch.setattr(download.time, "sleep", (pauses := []).append)
    with github(refusals=[9, 17]) as (url, _):
        assert api.data(*named(url)).table is not None
    assert pauses == [17, 9]
    with github(refusals=[3600]) as (url, _), pytest.raises(UserError, match="in 60 minutes"):
        api.data(*named(url))


def test_the_suite_of_hubs_runs_from_an_empty_cache_and_asks_only_for_what_exists(
    real_data, monkeypatch
):
    words = ["suite=hubs", "model=baseline", "tracking=none", "executor.workers=2"]
    mirrored = api.benchmark(*words, "out=mirrored").tables["beds"]
    monkeypatch.delenv("OUTBREAKLAB_DATA")
    Path("conf/data").mkdir(parents=True)
    with github() as (url, answered):
        for name in ("flusight", "covidhub", "respicast_ili", "respicast_covid"):
            hub = compose([f"data={name}"])["data"]
            (site := Path("site", hub["repository"], hub["replay_revision"])).parent.mkdir(
                parents=True
            )
            site.symlink_to(real_data / hub["path"])
            Path(f"conf/data/{name}.yaml").write_text(json.dumps(hub | {"url": url}))
        fetched = api.benchmark(*words, "out=fetched").tables["beds"]
    pd.testing.assert_frame_equal(*(own.drop(columns="seconds") for own in (mirrored, fetched)))
    assert {status for _, status in answered} == {200}


def test_a_models_own_donor_is_fetched_or_the_run_is_refused(real_data, monkeypatch):
    (site := Path("site/ilinet")).parent.mkdir()
    site.symlink_to(real_data / "ilinet")
    monkeypatch.delenv("OUTBREAKLAB_DATA")
    cases().to_csv("cases.csv", index=False)
    words = ["data=csv", "data.path=cases.csv", "model=stf", *QUICK]
    with github() as (url, _):
        with pytest.raises(UserError, match=r"404.*model\.donors\.ilinet=null"):
            api.forecast(*words, f"model.donors.ilinet.url='{url}/moved'")
        made = api.forecast(*words, f"model.donors.ilinet.url='{url}/ilinet'")
    assert "The model learned from donors: ilinet." in made.notes
