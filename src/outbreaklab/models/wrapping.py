"""Other libraries' models as ours."""

from typing import Any

from outbreaklab.core.build import library_of, own_config
from outbreaklab.core.recipe import Recipe
from outbreaklab.errors import UserError


def as_model(model: Any) -> Any:
    """`model` itself, or the adapter for its library."""
    if model is None or hasattr(model, "tags"):
        return model
    if library := library_of(model):
        from outbreaklab.models.adapters import darts, neuralforecast

        adapter = darts.Darts if library == "darts" else neuralforecast.NeuralForecast
        return adapter(model=Recipe(own_config(model)))
    if not hasattr(model, "get_params"):
        raise UserError(
            f"{type(model).__name__} is not a model. Subclass outbreaklab.evaluation.Forecaster, "
            "name a scikit-learn, Darts or neuralforecast model, or give a torch module as "
            "model=torch model.network._target_=..."
        )
    from outbreaklab.models.regression import Regression

    return Regression(estimator=model)
