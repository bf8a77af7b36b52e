import os
import sys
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


def has(context, module):
    return module in sys.modules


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


def test_a_worker_that_grows_is_kept_with_what_it_has_loaded(work, recwarn):
    with closing(local.LocalPool([], 1, None)) as pool:
        workers = {pid for task in (0, "grow", 2) for _, (pid, *_) in pool.map(work, [task])}
    assert (len(workers), recwarn.list) == (1, [])


FRESH = """
import sys
import tasks
from outbreaklab.executor import Executor, Lost, local
from outbreaklab.executor.forking import can_fork

local.cores = lambda: 2
with Executor().open([], 5, ["counted"]) as pool:
    print({threads for _, (*_, threads) in pool.map(tasks.work, range(4))})
    print(set(dict(pool.map(tasks.has, ["counted"] * 4)).values()))
    print([n for n, own in pool.map(tasks.work, [0, "die", 2]) if isinstance(own, Lost)])
sys.modules["torch"] = sys
print(can_fork())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_fresh_process_imports_once_for_all_its_workers(work, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    Path("counted.py").write_text("open('imports', 'a').write('x')")
    assert python(FRESH).split() == ["{1}", "{True}", "[1]", "False"]
    assert Path("imports").read_text() == "x"


def test_a_single_task_needs_no_other_process(work):
    with Executor().open([], most=1) as pool:
        assert dict(pool.map(work, [0]))[0][0] == os.getpid()


def test_only_the_workspaces_own_modules_are_sent_to_other_machines(work):
    assert workspace_sources(list(sys.modules)) == {"tasks.py": TASKS.encode()}
