import hashlib
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases, free_port, make_hub, serving, with_vintages

from outbreaklab import api
from outbreaklab.data.sources.download import mirrored_at
from outbreaklab.data.sources.ilinet import Ilinet
from outbreaklab.errors import UserError
from outbreaklab.hubs.source import Hub, PublishedHub


def test_csv_parquet_and_partitioned_hubs_agree():
    parts = make_hub("parts", suffix="parquet") / "target-data"
    pd.read_parquet(parts / "time-series.parquet").to_parquet(
        parts / "time-series", partition_cols=["target"]
    )
    (parts / "time-series.parquet").unlink()
    hubs = [make_hub("text"), make_hub("binary", suffix="parquet"), "parts"]
    assert len({Hub(path=hub).load().fingerprint() for hub in hubs}) == 1


def test_rounds_come_from_the_hubs_own_config():
    rounds = Hub(path=make_hub("hub")).load().rounds
    assert (rounds.horizons, rounds.lag, rounds.offset) == ((0, 1, 2, 3), 7, 0)
    assert set((rounds.dates - rounds.cutoffs).astype(int)) == {3}
    with pytest.raises(UserError, match="one of: 'wk inc cases'"):
        Hub(path="hub", target="deaths").load()


def test_stale_rounds_are_skipped_and_short_series_get_the_baseline():
    rows = with_vintages(pd.concat([cases(), cases(locations=["new"]).tail(4)]))
    make_hub("hub", rows[rows["as_of"] != "2024-01-31"])
    result = api.run(
        "data=hub", "data.path=hub", "model=xgboost", "model.trees=3", "nowcast=false", *QUICK
    )
    assert "in time: 2024-02-03 (needs 2024-01-27; the data ended 2024-01-20)." in result.notes[0]
    assert set(result.tables["fallbacks"]["location"]) == {"new"}
    rows = pd.read_parquet(result.out / "predictions.parquet").query("location == 'new'")
    ours, naive = (
        rows.loc[rows["model_id"] == m, "value"].to_numpy() for m in ("xgboost", "baseline")
    )
    assert len(ours) > 0
    np.testing.assert_array_equal(ours, naive)


@pytest.mark.parametrize("submissions", [True, False])
def test_a_hub_with_wednesday_rounds(real_data, submissions):
    skipped = shutil.ignore_patterns(*([] if submissions else ["model-output"]))
    shutil.copytree(real_data / "hubs/respicast-ili", "hub", ignore=skipped)
    rounds = Hub(path="hub", target="ILI incidence").load().rounds
    assert (rounds.column, rounds.offset, rounds.horizons) == ("origin_date", -10, (1, 2, 3, 4))


@pytest.fixture
def published():
    hub = make_hub("site/team/hub/abc")
    checksum = hashlib.sha256((hub / "hub-config/tasks.json").read_bytes()).hexdigest()
    with serving("site") as (url, asked):
        options = {
            "repository": "team/hub",
            "revision": "abc",
            "checksums": {"tasks.json": checksum},
        }
        yield PublishedHub(path="hubs/ours", url=url, **options), hub, asked


def test_a_download_is_cached(published):
    source, hub, asked = published
    assert source.load().fingerprint() == Hub(path=hub).load().fingerprint()
    asked.clear()
    source.load()
    assert asked == []


def test_a_corrupt_download_is_refused_and_not_kept(published):
    source, hub, _ = published
    original = (hub / "hub-config/tasks.json").read_bytes()
    (hub / "hub-config/tasks.json").write_bytes(original[:100])
    with pytest.raises(UserError, match="checksum"):
        source.load()
    (hub / "hub-config/tasks.json").write_bytes(original)
    assert len(source.load()) == 3


def test_forecasts_fetch_the_newest_data_afresh(published):
    source, *_ = published
    for length in (70, 71):
        make_hub("site/team/hub/main", with_vintages(cases(length)))
        assert len(source.newest().load().dates) == length


def test_submitted_models_are_fetched_for_scoring(published):
    source, hub, _ = published
    made = api.forecast(
        "data=hub", f"data.path={hub}", "model=baseline", "round=2024-01-20", *QUICK
    )
    (hub / "model-output/a-team").mkdir(parents=True)
    shutil.copy(made.out / "forecast.csv", hub / "model-output/a-team/2024-01-20-a-team.csv")
    named = [
        "data=flusight",
        f"data.url={source.url}",
        "data.repository=team/hub",
        "data.revision=abc",
    ]
    scores = api.score(
        *named, "data.checksums={}", "data.target=null", "data.totals=[]", "score.models=a-team"
    )
    team = scores.tables["scores"].set_index("model_id").loc["a-team"]
    assert (team["tasks"], team["relative_wis"]) == (12, pytest.approx(1))


def test_offline_and_missing_mirror_messages():
    with pytest.raises(UserError, match=r"offline.*OUTBREAKLAB_DATA"):
        Ilinet(url=f"http://127.0.0.1:{free_port()}").load()
    with (
        mirrored_at(Path("nowhere")),
        pytest.raises(UserError, match="nowhere/ilinet does not exist"),
    ):
        Ilinet().load()


def test_ilinet_downloads_with_its_pinned_checksums(real_data, monkeypatch):
    mirrored = Ilinet().load()
    monkeypatch.delenv("OUTBREAKLAB_DATA")
    with serving(real_data / "ilinet") as (url, _):
        assert Ilinet(url=url).load().fingerprint() == mirrored.fingerprint()
    national = mirrored.values[mirrored.labels.index("National")]
    assert (str(mirrored.start), national[0]) == ("1997-10-04", 1.10148)
    assert np.nanmin(national) > 0


@pytest.mark.parametrize("name", ["flusight", "covidhub"])
def test_named_hubs_download_from_the_publishers_layout(real_data, monkeypatch, name):
    from outbreaklab.config.compose import compose

    config, mirrored = compose([f"data={name}"])["data"], api.data(f"data={name}").table
    site = Path("site", config["repository"], config["replay_revision"])
    site.parent.mkdir(parents=True)
    site.symlink_to(real_data / "hubs" / name)
    monkeypatch.delenv("OUTBREAKLAB_DATA")
    with serving("site") as (url, _):
        pd.testing.assert_frame_equal(api.data(f"data={name}", f"data.url={url}").table, mirrored)
