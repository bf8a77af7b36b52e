"""MLflow's model registry: entering a run's model, finding a version, and moving aliases."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from outbreaklab.errors import UserError, listed
from outbreaklab.tracking.store import Tracking

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

SCHEME = "models:/"
# The registry refuses / and :, and in a model's address @ starts an alias, and ? and # end the path.
_NAME = re.compile(r"(?! )[^/:@?#%\\\x00-\x1f]{1,256}(?<! )")
_ALIAS = re.compile(r"(?!(latest|v\d+)$)[\w-]{1,255}", re.ASCII | re.IGNORECASE)
_ADDRESS = re.compile(rf"{SCHEME}(?P<name>[^/@]+)(@(?P<alias>.+)|/(?P<number>\d{{1,9}}|latest))")
_LINEAGE = ("data_hash", "dvc_hash", "git_commit", "git_dirty", "study", "reference")


def require_registrable(tracking: Tracking, entry: str) -> None:
    name, has_alias, alias = entry.partition("@")
    if not tracking.enabled:
        raise UserError("register= needs MLflow. Remove tracking=none.")
    if not _NAME.fullmatch(name) or name in (".", ".."):
        raise UserError(
            f"register={entry} cannot name a model. Use 1 to 256 characters, none of / : @ ? # % \\, "
            "no space at either end, and not . or .. alone."
        )
    if has_alias and not _ALIAS.fullmatch(alias):
        raise UserError(
            f"register={entry} cannot name an alias. Use letters, digits, _ and -, and neither "
            "latest nor v and a number."
        )


def register(tracking: Tracking, run_id: str, entry: str) -> str:
    """Add the run's model as the next version of `NAME` or `NAME@ALIAS`. Returns that version's URI."""
    from mlflow.exceptions import MlflowException

    name, _, alias = entry.partition("@")
    with tracking.connect() as (client, _):
        run = client.get_run(run_id)
        if not (run.outputs and run.outputs.model_outputs):
            raise UserError(
                f"register={entry}: run {run_id} has no model in MLflow. It could not be saved, or "
                "people's rows could be read from it."
            )
        model = client.get_logged_model(run.outputs.model_outputs[0].model_id)
        try:
            client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        tags = {key: value for key, value in run.data.tags.items() if key in _LINEAGE}
        version = client.create_model_version(
            name, model.artifact_location, run_id, tags, model_id=model.model_id
        )
        if alias:
            client.set_registered_model_alias(name, alias, version.version)
    return address_of(version)


def address_of(version: ModelVersion) -> str:
    return f"{SCHEME}{version.name}/{version.version}"


def version_of(tracking: Tracking, address: str) -> ModelVersion:
    """The version at `models:/NAME@ALIAS`, `models:/NAME/NUMBER` or `models:/NAME/latest`."""
    if not (parts := _ADDRESS.fullmatch(address)):
        raise UserError(f"Cannot read {address}. Write models:/NAME@ALIAS or models:/NAME/VERSION.")
    name, number = parts["name"], parts["number"]
    known = aliases(tracking, name)
    if not number and parts["alias"] not in known:
        has = f"Its aliases: {listed(known)}." if known else f"Set one with register={name}@ALIAS."
        raise UserError(f"{name} has no alias {parts['alias']}. {has}")
    with tracking.connect() as (client, _):
        if number == "latest":
            versions = client.get_registered_model(name).latest_versions or ()
            number = str(max((int(own.version) for own in versions), default=1))
        return client.get_model_version(name, number or known[parts["alias"]])


def aliases(tracking: Tracking, name: str) -> dict[str, str]:
    """The number of the version that each alias of a model names."""
    from mlflow.exceptions import MlflowException

    absent = UserError(
        f"{tracking.shown_address()} has no model {name}. Enter one with register={name}, or name "
        "another store with tracking.uri=."
    )
    if (database := tracking.database()) and not database.exists():
        raise absent
    with tracking.connect() as (client, _):
        try:
            model = client.get_registered_model(name)
        except MlflowException as error:
            raise absent if error.error_code == "RESOURCE_DOES_NOT_EXIST" else error from None
    return {alias: str(number) for alias, number in model.aliases.items()}


def download(tracking: Tracking, version: ModelVersion, names: Iterable[str], to: Path) -> None:
    """Those of the files `names` that the version's run has."""
    if not version.run_id:
        raise UserError(f"{address_of(version)} comes from no run, so its options are not known.")
    with tracking.connect() as (client, _):
        for name in {own.path for own in client.list_artifacts(version.run_id)} & set(names):
            client.download_artifacts(version.run_id, name, str(to))


def move_alias(tracking: Tracking, name: str, alias: str, old: str | None, new: str | None) -> None:
    """From the version numbered `old` to `new`, where None is no version."""
    if aliases(tracking, name).get(alias) != old:
        raise UserError(f"{name}@{alias} was moved meanwhile, so it stays. Run the command again.")
    with tracking.connect() as (client, _):
        if new:
            client.set_registered_model_alias(name, alias, new)
        else:
            client.delete_registered_model_alias(name, alias)


def tag(tracking: Tracking, version: ModelVersion, tags: Mapping[str, str]) -> None:
    with tracking.connect() as (client, _):
        for key, value in tags.items():
            client.set_model_version_tag(version.name, version.version, key, value)
