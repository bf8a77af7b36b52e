"""Entering a run's model in MLflow's model registry."""

import re

from outbreaklab.errors import UserError
from outbreaklab.tracking.store import Tracking

# The registry refuses / and :, and in a model's address @ starts an alias, and ? and # end the path.
_NAME = re.compile(r"(?! )[^/:@?#%\\\x00-\x1f]{1,256}(?<! )")


def require_registrable(tracking: Tracking, name: str) -> None:
    if not tracking.enabled:
        raise UserError("register= needs MLflow. Remove tracking=none.")
    if not _NAME.fullmatch(name) or name in (".", ".."):
        raise UserError(
            f"register={name} cannot name a model. Use 1 to 256 characters, none of / : @ ? # % \\, "
            "no space at either end, and not . or .. alone."
        )


def register(tracking: Tracking, run_id: str, name: str) -> str:
    """Add the run's model as the next version of `name`. Returns that version's URI."""
    from mlflow.exceptions import MlflowException

    with tracking.connect() as (client, _):
        outputs = client.get_run(run_id).outputs
        if not (outputs and outputs.model_outputs):
            raise UserError(
                f"register={name}: run {run_id} has no model in MLflow. It could not be saved, or "
                "people's rows could be read from it."
            )
        model = client.get_logged_model(outputs.model_outputs[0].model_id)
        try:
            client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        version = client.create_model_version(
            name, model.artifact_location, run_id, model_id=model.model_id
        )
    return f"models:/{name}/{version.version}"
