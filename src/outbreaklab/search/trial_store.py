"""The durable copy of a study: an Optuna journal file or database that holds no sampler state."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import optuna
from filelock import FileLock
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from outbreaklab.errors import UserError, listed, without_password
from outbreaklab.search.objectives import direction

JOURNAL = "study.log"


class TrialStore:
    """A trial is stored when it is proposed, so one that was cut short keeps its number.

    `identity` holds all that makes trials comparable. A study with another is refused.
    """

    def __init__(
        self, storage: BaseStorage, name: str, objectives: Sequence[str], identity: dict[str, Any]
    ) -> None:
        study = optuna.create_study(
            storage=storage,
            study_name=name,
            directions=[direction(objective) for objective in objectives],
            load_if_exists=True,
        )
        if "identity" not in study.user_attrs:
            study.set_user_attr("id", uuid.uuid4().hex)
            study.set_metric_names(list(objectives)[: len(study.directions)])
            study.set_user_attr("identity", identity)
        stored = study.user_attrs
        # A part that an earlier release did not record cannot be checked, and is recorded from now on.
        if changed := [
            key for key, part in stored["identity"].items() if identity.get(key) != part
        ]:
            raise UserError(
                f"This study was begun with other settings: {listed(changed)} changed, so its trials "
                "cannot be resumed. Undo that, or start a new study with another out= "
                "(and search.study=, if you set it)."
            )
        if stored["identity"] != identity:
            study.set_user_attr("identity", identity)
        self.storage, self.study, self.study_id = (
            storage,
            study,
            storage.get_study_id_from_name(name),
        )
        self.id: str = stored["id"]
        self.seconds: float = stored.get("seconds", 0.0)
        self.trials: list[FrozenTrial] = study.get_trials()

    def propose(self, trial: FrozenTrial) -> None:
        trial_id = self.storage.create_new_trial(self.study_id, trial)
        stored = self.storage.get_trial(trial_id)
        if stored.number != len(self.trials):
            raise UserError("Another command is adding to this study. Set search.study=NAME.")
        self.trials.append(stored)

    def finish(
        self,
        number: int,
        state: TrialState,
        values: Sequence[float] | None,
        checkpoints: dict[int, float],
        details: dict[str, Any],
    ) -> None:
        trial_id = self.storage.get_trial_id_from_study_id_trial_number(self.study_id, number)
        for step, value in checkpoints.items():
            self.storage.set_trial_intermediate_value(trial_id, step, value)
        for key, detail in details.items():
            self.storage.set_trial_user_attr(trial_id, key, detail)
        self.storage.set_trial_state_values(trial_id, state, values)
        self.trials[number] = self.storage.get_trial(trial_id)

    def spend(self, seconds: float) -> None:
        self.seconds += seconds
        self.study.set_user_attr("seconds", self.seconds)


@contextmanager
def opened_storage(address: str | None, folder: Path) -> Iterator[BaseStorage]:
    """The database at `address`, or else a journal in `folder`, which the caller has locked."""
    if address is None:
        path = folder / JOURNAL
        _drop_torn_line(path)
        # Unlike Optuna's own lock, this one ends with the process that holds it.
        lock = cast(Any, FileLock(folder / ".journal.lock"))
        yield JournalStorage(JournalFileBackend(str(path), lock))
        return
    from sqlalchemy.exc import SQLAlchemyError

    def refusal(error: BaseException) -> UserError:
        reason = without_password(" ".join(str(error.__cause__ or error).split()))[:160]
        return UserError(
            f"search.storage={without_password(address)} failed: {reason}\nCheck the address and "
            "the server, then run the same command."
        )

    try:
        storage = RDBStorage(address, engine_kwargs={"pool_pre_ping": True})
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError, ImportError) as error:
        raise refusal(error) from error
    try:
        yield storage
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        raise refusal(error) from error
    finally:
        storage.engine.dispose()


def _drop_torn_line(path: Path) -> None:
    if path.is_file():
        with path.open("r+b") as journal:
            content = journal.read()
            if content and not content.startswith(b'{"op_code"'[: len(content)]):
                raise UserError(
                    f"{path} is not a study's journal. Move it, or choose another out=."
                )
            journal.truncate(content.rfind(b"\n") + 1)
