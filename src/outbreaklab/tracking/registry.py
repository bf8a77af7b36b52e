"""Entering a run's model in MLflow's model registry."""

from outbreaklab.errors import UserError
from outbreaklab.tracking.movable import movable
from outbreaklab.tracking.store import Tracking


def register(tracking: Tracking, run_id: str, name: str) -> str:
    """Add the run's model as the next version of `name`. Returns that version's URI."""
    from mlflow.exceptions import MlflowException

    with tracking.connect() as (client, _):
        outputs = client.get_run(run_id).outputs
        if not (outputs and outputs.model_outputs):
            raise UserError(f"register={name}: run {run_id} has no model in MLflow to register.")
        model = client.get_logged_model(outputs.model_outputs[0].model_id)
        try:
            client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        place = movable(model.artifact_location) if tracking.database() else model.artifact_location
        version = client.create_model_version(name, place, run_id, model_id=model.model_id)
    return f"models:/{name}/{version.version}"
