import os
import sys
import warnings
from contextlib import closing
from pathlib import Path

import pytest
from helpers import python

from outbreaklab.core.workspace import workspace_sources
from outbreaklab.executor import Executor, Lost, local

TASKS = """
import os
import sys
import time

import numpy
from threadpoolctl import threadpool_info


def boost(context, task):
    import xgboost

    rows = numpy.random.default_rng(task).random((5000, 8))
    return xgboost.train({"nthread": 2}, xgboost.DMatrix(rows, rows[:, 0]), 3).num_boosted_rounds()


def work(context, task):
    if task == "die":
        os._exit(1)
    if task == "raise":
        raise KeyError(task)
    if task == "grow":
        context.append(numpy.ones(50_000_000))
        time.sleep(1.1)
    context.append(task)
    return os.getpid(), len(context), max(pool["num_threads"] for pool in threadpool_info())
"""


@pytest.fixture
def work(workspace, monkeypatch):
    Path("tasks.py").write_text(TASKS)
    monkeypatch.syspath_prepend(workspace)
    import tasks

    yield tasks.work
    del sys.modules["tasks"]


def test_workers_share_out_the_cores_and_keep_their_context(work, monkeypatch):
    for name in local.THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(local, "cores", lambda: 2)
    with Executor().open([], most=10) as pool:
        results = [result for _ in range(2) for _, result in pool.map(work, range(5))]
        with pytest.raises(KeyError):
            list(pool.map(work, ["raise"]))
    workers = {pid for pid, _, _ in results}
    assert pool.size == 2
    assert len(workers) <= 2 and os.getpid() not in workers
    assert sum(max(n for own, n, _ in results if own == pid) for pid in workers) == 10
    assert {threads for *_, threads in results} == {1}


def test_a_task_that_kills_its_worker_is_the_only_one_lost(work):
    with Executor(workers=2).open([], most=5) as pool:
        results = dict(pool.map(work, [0, 1, "die", 3, 4]))
    assert {n: isinstance(result, Lost) for n, result in results.items()} == {
        n: n == 2 for n in range(5)
    }


def test_a_worker_that_grows_loses_no_task_and_gives_no_warning(work):
    with warnings.catch_warnings(record=True) as caught, closing(local.LocalPool([], 1)) as pool:
        results = dict(pool.map(work, [0, "grow", 2]))
    assert [isinstance(results[task], Lost) for task in range(3)] == [False] * 3
    assert not caught


AFTER_OPENMP = """
import tasks
from outbreaklab.executor import Executor, local

local.cores = lambda: 4
tasks.boost(None, 0)
# As if another library had started OpenMP's threads, which no list of modules would show.
for name in [name for name in tasks.sys.modules if name.startswith(("xgboost", "sklearn"))]:
    del tasks.sys.modules[name]
with Executor(workers=2).open([], 2) as pool:
    print(sorted(dict(pool.map(tasks.boost, [0, 1])).values()))
"""


def test_workers_train_trees_after_the_command_has_used_openmp(work, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert python(AFTER_OPENMP, timeout=120) == "[3, 3]\n"


def test_a_single_task_needs_no_other_process(work):
    with Executor().open([], most=1) as pool:
        assert dict(pool.map(work, [0]))[0][0] == os.getpid()


def test_only_the_workspaces_own_modules_are_sent_to_other_machines(work):
    assert workspace_sources(list(sys.modules)) == {"tasks.py": TASKS.encode()}


def test_a_pool_that_is_closed_with_many_tasks_open_ends_quietly(work, monkeypatch):
    faults = []
    monkeypatch.setattr("threading.excepthook", faults.append)
    with closing(local.LocalPool([], 2)) as pool:
        assert not isinstance(next(pool.map(work, range(500)))[1], Lost)
    assert faults == []
