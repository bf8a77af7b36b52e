"""A saved model as MLflow loads and serves it."""

from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import BAD_REQUEST

from outbreaklab.errors import UserError


class BadRequest(UserError, MlflowException):
    """MLflow's server passes on the message of its own kind of error, and of no other."""

    def __init__(self, message: str) -> None:
        MlflowException.__init__(self, message, BAD_REQUEST)


class Served:
    def __init__(self, saved: Any) -> None:
        self.saved = saved

    def predict(self, rows: Any, params: Any = None) -> pd.DataFrame:
        try:
            return self.saved.predict(rows, params)
        except UserError as error:
            raise BadRequest(str(error)) from error
