"""`validate` against the hubverse's own example hubs, and what else a hub's config can ask for."""

import json
import shutil
from pathlib import Path

import jsonschema
import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml
from helpers import QUICK, cases, make_hub, serving, with_vintages

from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.hubs.oracle import read_oracle
from outbreaklab.hubs.source import Hub, PublishedHub
from outbreaklab.hubs.submissions import read_submission, submission_files
from outbreaklab.hubs.validation import review

WORDS = ("data=hub", "data.path=hub", "model=baseline", *QUICK)
SAMPLES = "model-output/flu-base/2022-10-22-flu-base.csv"


def faults(path, hub="hub"):
    return " ".join(review(Path(path), Path(hub), None)[0])


def example(real_data, name):
    for path in (real_data / "hub-examples" / name).rglob("*.*"):
        copy = Path("hub", path.relative_to(real_data / "hub-examples" / name))
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    return Path("hub")


def test_the_example_hubs_files_are_valid_but_for_five(real_data):
    hubs = [path for path in (real_data / "hub-examples").iterdir() if path.is_dir()]
    files = [
        (own, hub) for hub in hubs for model in submission_files(hub).values() for own in model
    ]
    assert len(files) == 18
    refused = {f"{own.parent.name}/{own.name}" for own, hub in files if faults(own, hub)}
    assert refused == {
        # These two have negative samples.
        "flu-base/2022-12-17-flu-base.csv",
        "flu-base/2023-01-14-flu-base.csv",
        # These three are misnamed.
        "team1-goodmodel/2022-10-15-hub-baseline.csv",
        "umass_ens/2023-05-01-umass_ens.csv",
        "umass_ens/2023-05-08-umass_ens.csv",
    }


def test_faults_of_samples_probabilities_and_required_rows(real_data):
    path = example(real_data, "samples") / SAMPLES
    rows = pd.read_csv(path, dtype=str, na_filter=False)
    ids, is_sample = rows["output_type_id"], rows["output_type"] == "sample"
    first_chance = rows.index == (rows["output_type"] == "pmf").idxmax()
    broken = {
        "must be joint": rows.assign(
            output_type_id=ids.mask(is_sample, ids + "0" + rows["horizon"])
        ),
        "does not have 100 to 100 samples": rows[ids != ids[is_sample].iloc[0]],
        "is not a whole number": rows.assign(output_type_id=ids.mask(is_sample, "s" + ids)),
        "lacks the required sample": rows[~is_sample],
        "do not sum to 1": rows.assign(value=rows["value"].astype(float) + first_chance * 5e-7),
        "Required values of location": rows[(rows["location"] != "01") | (rows["horizon"] != "1")],
        "without a decimal point": rows.assign(horizon=rows["horizon"] + ".0"),
        "7 days x horizon": rows.assign(target_end_date="2022-10-22"),
    }
    for message, changed in broken.items():
        changed.to_csv(path, index=False)
        assert message in faults(path)
    rows.to_csv(path)
    assert "row numbers" in faults(path)
    # One id may stand for a path through all locations, which is coarser than the hub asks.
    coarser = rows[is_sample].groupby(["location", "horizon"]).cumcount().astype(str)
    rows.assign(output_type_id=ids.mask(is_sample, coarser)).to_csv(path, index=False)
    assert faults(path) == ""


def test_faults_of_name_folder_format_and_types(real_data):
    hub = example(real_data, "flusight")
    good = hub / "forecasts/hub-baseline/2023-05-08-hub-baseline.parquet"
    copies = {
        "name must be": "forecasts/hub-baseline/2023-05-08-baseline.parquet",
        "belongs in forecasts/hub-baseline": "model-output/hub-baseline/" + good.name,
        "not a round": "forecasts/hub-baseline/2023-05-09-hub-baseline.parquet",
        "has no metadata": "forecasts/a-b/2023-05-08-a-b.parquet",
        "one file from a model": "forecasts/hub-baseline/2023-05-08-hub-baseline.gz.parquet",
    }
    for message, name in copies.items():
        (hub / name).parent.mkdir(parents=True, exist_ok=True)
        assert message in faults(shutil.copyfile(good, hub / name))
    table = pq.read_table(good)
    pq.write_table(table.set_column(7, "value", table["value"].cast("string")), good)
    assert "value has the type character, and the hub needs double" in faults(good)
    (hub / "hub-config/admin.json").write_text('{"file_format": ["csv"]}')
    assert "takes no parquet files" in faults(good)


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_submissions_follow_admin_json_and_outlast_the_next_round(suffix):
    admin = {"model_output_dir": "data/forecasts", "file_format": [suffix]}
    (make_hub("hub") / "hub-config/admin.json").write_text(json.dumps(admin))
    for date in ("2024-02-24", "2024-03-02"):
        made = api.forecast(*WORDS, "out=hub", f"round={date}")
        assert "(valid)" in made.findings[0]
    files = submission_files(Path("hub"))["outbreaklab-baseline"]
    assert [own.suffix for own in files] == [f".{suffix}"] * 2
    rows = read_submission(files[1], "reference_date", "wk inc cases")
    assert list(rows["value"]) == list(made.tables["forecast"]["value"])


def test_a_hub_with_its_own_task_ids():
    rows = with_vintages(cases())
    hub = make_hub("hub", pd.concat([rows.assign(age="all"), rows.assign(age="0-4", value=7)]))
    (hub / "model-metadata").mkdir()
    tasks, series = hub / "hub-config/tasks.json", hub / "target-data/time-series.csv"
    text = tasks.read_text().replace('"target":', '"outcome":')
    tasks.write_text(text.replace('"horizon":', '"age": {"optional": ["all", "0-4"]}, "horizon":'))
    series.write_text(series.read_text().replace(",target\n", ",outcome\n"))
    with pytest.raises(UserError, match="They differ in age"):
        api.forecast(*WORDS)
    made = api.forecast(*WORDS, "data.filter.age=0-4")
    assert "(valid)" in made.findings[0]
    written = pd.read_csv(next(made.out.glob("model-output/*/*")))
    assert (set(written["age"]), set(written["outcome"])) == ({"0-4"}, {"wk inc cases"})


def test_metadata_comes_from_a_file_is_checked_and_is_never_replaced(real_data):
    schema = real_data / "hub-examples/simple/hub-config/model-metadata-schema.json"
    shutil.copyfile(schema, make_hub("hub") / "hub-config" / schema.name)
    bare = api.forecast(*WORDS, "out=bare")
    assert "(it has faults)" in bare.findings[1] and "license" in bare.findings[2]
    fields = {
        **dict.fromkeys(["team_name", "team_abbr", "model_name", "model_abbr"], "us"),
        **dict.fromkeys(["include_viz", "include_ensemble", "include_eval"], True),
        "model_contributors": [{"name": "A", "email": "a@example.org"}],
        "website_url": "https://example.org",
        "license": "mit",
        "model_details": {"data_inputs": "cases", "methods": "last value"},
    }
    Path("ours.yml").write_text(yaml.safe_dump(fields))
    assert api.forecast(*WORDS, "team.file=ours.yml", "team.license=mine").failed
    made = api.forecast(*WORDS, "team.file=ours.yml", "team.model_version=2", "out=hub")
    written = Path("hub/model-metadata/us-us.yml")
    jsonschema.validate(
        yaml.safe_load(before := written.read_text()), json.loads(schema.read_text())
    )
    assert made.findings[1].endswith("(valid)")
    names = ("team.team_abbr=us", "team.model_abbr=us")
    for out in ("hub", "elsewhere"):
        api.forecast(*WORDS, *names, f"out={out}")
    assert (written.read_text(), Path("elsewhere/model-metadata").exists()) == (before, False)
    assert "must be us-us.yml" in api.validate("ours.yml", "data.path=hub").findings[0]


def test_target_data_under_other_names_and_in_the_oracle():
    hub = make_hub("hub", cases())
    expected, usual = Hub(path=hub).load().fingerprint(), hub / "target-data/time-series.csv"
    rows = pd.read_csv(usual, dtype=str, na_filter=False)
    usual.unlink()
    rows.rename(columns={"target_end_date": "week"}).to_csv(
        hub / "target-data/seen.csv", index=False
    )
    (hub / "hub-config/target-data.json").write_text('{"date_col": "week"}')
    with pytest.raises(UserError, match=r"data\.target_file=PATH, such as target-data/seen\.csv"):
        Hub(path=hub).load()
    assert Hub(path=hub, target_file="target-data/seen.csv").load().fingerprint() == expected
    assert read_oracle(hub) is None
    rows = rows.rename(columns={"observation": "oracle_value"})
    kinds = [rows.assign(output_type=kind) for kind in ("quantile", "mean")]
    oracle = pd.concat([*kinds, rows.assign(output_type="pmf", oracle_value="1")])
    oracle.to_parquet(hub / "target-data/oracle-output", partition_cols=["output_type"])
    assert Hub(path=hub).load().fingerprint() == expected
    read = read_oracle(hub)
    assert set(read["location"]) == {"01", "NA", "NO"}
    assert read.groupby("output_type")["oracle_value"].sum()["pmf"] == len(rows)


def test_a_few_repeated_keys_do_not_block_a_hub_but_strata_are_asked_about():
    rows = with_vintages(cases())
    panel = Hub(path=make_hub("hub", pd.concat([rows[5:6].assign(value=7), rows, rows[:9]]))).load()
    assert panel.fingerprint() == Hub(path=make_hub("clean", rows)).load().fingerprint()
    assert "time-series.csv, row 2: a later row" in panel.notes[0]
    make_hub("ages", pd.concat([rows.assign(age="all"), rows.assign(age="0-4", value=7)]))
    with pytest.raises(UserError, match=r"data\.filter"):
        Hub(path="ages").load()
    assert Hub(path="ages", filter={"age": "all"}).load().fingerprint() == panel.fingerprint()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("target-data/time-series.parquet", "version https://git-lfs.github.com/spec/v1\n", "LFS"),
        ("hub-config/tasks.json", '{"rounds": [{"round_id": "x"}]}', r"schema, at \$.rounds\[0\]"),
        ("hub-config/tasks.json", "[1]", "hubverse schema"),
        ("hub-config/tasks.json", "{", "not valid JSON"),
        ("hub-config/admin.json", '{"model_output_dir": "../x"}', "within the hub"),
        ("target-data/time-series.csv", "date,value\nsoon,1\n", "row 2.*date. Name a corrected"),
    ],
)
def test_a_broken_hub_file_is_named(name, content, message):
    (make_hub("hub") / name).write_text(content)
    with pytest.raises(UserError, match=message):
        Hub(path="hub").load()


def test_a_download_that_has_become_a_folder_of_parts():
    hub = make_hub("site/team/hub/main", suffix="parquet")
    expected, whole = Hub(path=hub).load().fingerprint(), hub / "target-data/time-series.parquet"
    with serving("site") as (url, _):
        source = PublishedHub(path="hubs/ours", url=url, repository="team/hub", revision="main")
        source.load()
        pd.read_parquet(whole).to_parquet(parts := whole.with_suffix(""), partition_cols=["target"])
        whole.unlink()
        tree = [{"path": own.relative_to(parts).as_posix()} for own in parts.rglob("*")]
        answers = {
            "contents/target-data": [{"name": "time-series", "type": "dir", "sha": "a1"}],
            "git/trees/a1": {"tree": tree, "truncated": False},
        }
        for name, answer in answers.items():
            (path := Path("site/repos/team/hub", name)).parent.mkdir(parents=True)
            path.write_text(json.dumps(answer))
        assert source.newest().load().fingerprint() == expected
