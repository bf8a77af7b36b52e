"""An MLflow plugin through which registered models are found after their workspace has moved."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

SCHEME = "outbreaklab"
_SQLITE, _ARTIFACTS = "sqlite:///", "/mlruns/"


def movable(uri: str) -> str:
    """The address under which MLflow asks `artifact_repository` for a local folder."""
    return SCHEME + uri.removeprefix("file") if uri.startswith("file:") else uri


def artifact_repository(
    uri: str, tracking_uri: str | None = None, registry_uri: str | None = None
) -> Any:
    """The folder beside the registry's database as it lies now, or else where it first was."""
    import mlflow
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

    store, place = (
        registry_uri or tracking_uri or mlflow.get_registry_uri(),
        "file" + uri.removeprefix(SCHEME),
    )
    if store.startswith(_SQLITE):
        within = unquote(uri.rpartition(_ARTIFACTS)[2])
        moved = Path(unquote(store.removeprefix(_SQLITE))).resolve().parent / "mlruns" / within
        place = moved.as_uri() if moved.exists() else place
    return LocalArtifactRepository(place)
