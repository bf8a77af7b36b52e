"""Finding and opening the MLflow store."""

import gc
import os
import re
import shutil
import signal
import sqlite3
import tempfile
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from filelock import FileLock

from outbreaklab.errors import UserError
from outbreaklab.options import options
from outbreaklab.tracking.movable import SQLITE, artifacts_of, database_of, known_as

if TYPE_CHECKING:
    from mlflow import MlflowClient

_ROOT_TAG = "outbreaklab.artifact_root"
# Without it, MLflow's UI shows its pages for language models.
_KIND = {"mlflow.experimentKind": "custom_model_development"}


@options
class Tracking:
    """The `tracking` config group."""

    enabled: bool = True
    uri: str | None = None
    experiment: str = "outbreaklab"
    tags: dict[str, Any] = field(default_factory=dict)

    def address(self) -> str:
        uri = self.uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"
        if uri.startswith(SQLITE):
            path = Path(unquote(uri.removeprefix(SQLITE))).resolve().as_posix()
            return SQLITE + re.sub(r"[%?]", lambda match: quote(match[0]), path)
        return uri

    def shown_address(self) -> str:
        """The address without any password."""
        return re.sub(r"//[^/]*@", "//", self.address())

    def database(self) -> Path | None:
        return database_of(self.address())

    @contextmanager
    def connect(self) -> Iterator[tuple[MlflowClient, str]]:
        """A client and the experiment's id. Failures become a message that names the store."""
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        try:
            database = self.database()
            if database:
                database.parent.mkdir(parents=True, exist_ok=True)
            with _interrupt_held() if database else nullcontext():
                # Two processes that create the schema at once would corrupt it.
                with FileLock(f"{database}.lock") if database else nullcontext():
                    if database and not database.exists():
                        _create(database)
                    client = MlflowClient(self.address())
                    experiment = self._experiment(client, database)
                yield client, experiment
        except KeyboardInterrupt as error:
            release_locks(error)
            raise
        except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
            reason = re.sub(r"//[^/\s]*@", "//", " ".join(str(error).split()))[:200]
            raise UserError(f"MLflow at {self.shown_address()} failed: {reason}") from error

    def open(self) -> None:
        """Get the store ready ahead of its use, when any fault shows again."""
        if self.enabled:
            with suppress(UserError), self.connect():
                pass

    def _experiment(self, client: MlflowClient, database: Path | None) -> str:
        from mlflow.exceptions import MlflowException

        root = _artifact_root(client, database) if database else None
        found = client.get_experiment_by_name(self.experiment)
        if found is None:
            try:
                tags = _KIND | ({_ROOT_TAG: root} if root else {})
                return client.create_experiment(self.experiment, root, tags)
            except MlflowException:
                # On a server, another command may have created it meanwhile.
                if (found := client.get_experiment_by_name(self.experiment)) is None:
                    raise
        if found.lifecycle_stage != "active":
            raise UserError(
                f"The MLflow experiment {self.experiment!r} was deleted. Restore it, or choose "
                "another with tracking.experiment=NAME."
            )
        return found.experiment_id


@contextmanager
def _interrupt_held() -> Iterator[None]:
    """A query that is cut short can leave SQLite locked, so only a second Ctrl-C acts at once."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(
        signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, signal.default_int_handler)
    )
    try:
        yield
    finally:
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    if handler is signal.default_int_handler:
        raise KeyboardInterrupt


def release_locks(error: BaseException) -> None:
    """An interrupted query's cursor lives on in the traceback, and keeps SQLite locked."""
    traceback.clear_frames(error.__traceback__)
    gc.collect()


def _create(database: Path) -> None:
    """Build the schema aside: a process killed between two migrations would leave it unusable."""
    from mlflow import MlflowClient
    from sqlalchemy import Engine, event

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Path(folder, "draft.db").resolve()

        def hurry(connection: Any, _: Any) -> None:
            """No one reads the draft, so its hundreds of changes need not each wait for the disk."""
            if isinstance(connection, sqlite3.Connection) and connection.execute(
                "PRAGMA database_list"
            ).fetchone()[2] == str(draft):
                connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")

        event.listen(Engine, "connect", hurry)
        try:
            MlflowClient(SQLITE + draft.as_posix()).search_experiments(max_results=1)
        finally:
            event.remove(Engine, "connect", hurry)
        Path(shutil.copyfile(draft, f"{database}.new")).replace(database)


def _artifact_root(client: MlflowClient, database: Path) -> str:
    """The address of `mlruns`, which from now on also answers to those that it had before a move."""
    from mlflow.entities import ViewType

    folder = artifacts_of(database)
    experiments = client.search_experiments(
        ViewType.ALL, filter_string=f"tags.`{_ROOT_TAG}` LIKE '%'"
    )
    roots = {own.tags[_ROOT_TAG] for own in experiments}
    # If only the database was moved, the artifacts are still where it says.
    if folder.is_dir() or roots <= {folder.as_uri()}:
        folder.mkdir(exist_ok=True)
        known_as(folder, [*roots, folder.as_uri()])
    return folder.as_uri()
