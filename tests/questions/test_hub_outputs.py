import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import QUICK, make_hub

from outbreaklab import api


def submission(made):
    assert not made.failed, made.findings
    (path,) = made.out.glob("model-output/*/*.csv")
    return pd.read_csv(path, dtype={"location": str, "output_type_id": str})


def test_a_hub_that_requires_samples_gets_them(real_data):
    made = api.forecast(
        "data=hub", f"data.path={real_data}/hub-examples/complex", "model=baseline", *QUICK
    )
    samples = submission(made).query("output_type == 'sample'")
    assert set(samples.groupby(["location", "horizon"]).size()) == {100}
    paths = samples.groupby("output_type_id")
    assert set(paths["location"].nunique()) == {1} and set(paths["horizon"].nunique()) == {4}


def test_all_of_flusights_targets_are_written_and_scored(real_data):
    made = api.forecast("data=flusight", "model=baseline", "round=2025-01-18", "also=[all]", *QUICK)
    assert set(map(tuple, submission(made)[["target", "output_type"]].to_numpy())) == {
        ("wk inc flu hosp", "quantile"),
        ("wk inc flu hosp", "sample"),
        ("wk flu hosp rate change", "pmf"),
        ("peak inc flu hosp", "quantile"),
    }
    weeks = made.tables["forecast"].query("target == 'peak week inc flu hosp'")
    assert weeks["output_type_id"].min() == "2024-11-23"
    assert weeks.groupby("location")["value"].sum().to_numpy() == pytest.approx(1)

    models = ("score.models=[FluSight-ensemble]", "score.reference=FluSight-ensemble")
    scored = api.score(
        "data=flusight", *models, "cv.start=2024-11-23", f"score.runs=[{made.out}]", *QUICK
    )
    scores = scored.tables["scores_of_derived"].set_index(["model_id", "quantity"])
    # Computed apart from this code, from the hub's files.
    assert scores.loc["FluSight-ensemble", "value"][
        ["peak height", "peak date"]
    ].tolist() == pytest.approx([220.3, 0.850], rel=1e-3)

    one_round = ("cv.start=2025-01-18", "cv.end=2025-01-18")
    replay = api.run("data=flusight", "model=baseline", "also=[all]", *one_round, *QUICK)
    replayed = replay.tables["scores_of_derived"].set_index("quantity")["value"]
    issued = scores.loc["baseline (issued)", "value"]
    assert len(issued) == 3
    assert issued.tolist() == pytest.approx(replayed[issued.index].tolist(), rel=0.03)


def test_categories_are_scored_against_oracle_output_and_samples_against_the_data(real_data):
    shutil.copytree(real_data / "hub-examples/complex", "hub", copy_function=shutil.copyfile)
    words, target = ("data=hub", "data.path=hub", *QUICK), "wk flu hosp rate category"
    assert any(target in note for note in api.score(*words).notes)
    rows = pd.read_csv(next(Path("hub").glob("model-output/*/*.csv")), dtype={"location": str})
    rows = rows[rows["target"] == target].rename(columns={"value": "chance"})
    oracle = rows.assign(oracle_value=(rows["output_type_id"] == "low").astype(int))
    Path("hub/target-data").chmod(0o755)
    oracle.drop(columns=["chance", "horizon", "reference_date"]).to_csv(
        "hub/target-data/oracle-output.csv", index=False
    )
    scores = api.score(*words).tables["scores_of_derived"].set_index("score")
    chances = rows.pivot(index=["location", "horizon"], columns="output_type_id", values="chance")
    missed = 1 - chances[["low", "moderate", "high"]].cumsum(axis=1)
    assert scores.loc["rps", "value"] == pytest.approx((missed**2).sum(axis=1).mean())
    assert scores.loc["crps", "tasks"] == 4 * scores.loc["energy", "tasks"] == len(chances)


def test_a_faulty_file_among_a_teams_others_costs_only_what_is_wrong_in_it():
    hub, words = make_hub("hub"), ("data=hub", "data.path=hub", *QUICK)
    made = pd.read_parquet(api.run(*words, "model=baseline").out / "predictions.parquet")
    (folder := hub / "model-output/team-model").mkdir(parents=True)
    rounds = [
        rows.astype(str) for _, rows in made.drop(columns="model_id").groupby("reference_date")
    ]
    rounds[1].iloc[3, -1] = "n.a. yet"
    rounds[4] = pd.concat([rounds[4], rounds[4][:1].assign(output_type="sample", value="?")])
    for rows in rounds:
        rows.to_csv(folder / f"{rows['reference_date'].iloc[0]}-team-model.csv", index=False)
    result, names = api.score(*words), sorted(path.name for path in folder.iterdir())
    skipped = [note for note in result.notes if note.startswith("Skipped")]
    assert [note.partition(":")[0] for note in skipped] == [
        f"Skipped {names[1]}",
        f"Skipped the other outputs of {names[4]}",
    ]
    assert "row 5, column 'value'" in skipped[0]
    scores = result.tables["scores_by_reference_date"].query("model_id == 'team-model'")
    assert list(scores["reference_date"].astype(str)) == [
        name[:10] for name in (names[0], *names[2:])
    ]
    assert list(scores["relative_wis"]) == pytest.approx([1] * len(scores))
