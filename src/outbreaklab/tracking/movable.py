"""An MLflow plugin through which artifacts are found after their workspace has moved.

MLflow stores absolute paths, and has no interface to change them. So `mlruns` lists the addresses
under which its store knows it, and this plugin redirects those. Every other path is left as it is.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

SQLITE = "sqlite:///"
_ADDRESSES = ".addresses"
# Up to format 2, registered models had this scheme in place of `file`.
_OWN_SCHEME = "outbreaklab:"


def database_of(address: str) -> Path | None:
    return Path(unquote(address.removeprefix(SQLITE))) if address.startswith(SQLITE) else None


def artifacts_of(database: Path) -> Path:
    return database.resolve().parent / "mlruns"


def _addresses(folder: Path) -> list[str]:
    file = folder / _ADDRESSES
    return file.read_text("utf-8").splitlines() if file.is_file() else []


def known_as(folder: Path, addresses: Iterable[str]) -> None:
    """Record that the store means `folder` by each of `addresses`."""
    if new := sorted(set(addresses) - set(_addresses(folder))):
        with (folder / _ADDRESSES).open("a", encoding="utf-8") as file:
            file.writelines(f"{address}\n" for address in new)


def artifact_repository(
    artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None
) -> Any:
    """MLflow's repository for a local folder, where that lies now."""
    import mlflow
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

    uri, store = artifact_uri, tracking_uri or registry_uri or mlflow.get_tracking_uri()
    if ours := uri.startswith(_OWN_SCHEME):
        uri = "file:" + uri.removeprefix(_OWN_SCHEME)
    if (database := database_of(store)) and (folder := artifacts_of(database)).is_dir():
        earlier = [uri.rpartition("/mlruns/")[0] + "/mlruns"] if ours else _addresses(folder)
        if root := max(
            (own for own in earlier if f"{uri}/".startswith(f"{own}/")), key=len, default=""
        ):
            uri = folder.as_uri() + uri.removeprefix(root)
    return LocalArtifactRepository(uri, tracking_uri, registry_uri)
