"""A new user's first command on a named source, as a process with an empty cache."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from helpers import QUICK, cli, free_port, make_hub, serving


def first_run(url):
    tasks = Path("site/team/hub/abc/hub-config/tasks.json").read_bytes()
    Path("conf/data").mkdir(parents=True, exist_ok=True)
    source = {
        "_target_": "outbreaklab.hubs.source.PublishedHub",
        **{"path": "hubs/ours", "url": url, "repository": "team/hub", "revision": "abc"},
        "checksums": {"tasks.json": hashlib.sha256(tasks).hexdigest()},
    }
    Path("conf/data/ours.yaml").write_text(json.dumps(source))
    return cli("run", "data=ours", "model=baseline", "cv.folds=2", "out=run", *QUICK)


@contextmanager
def publisher(answer):
    """A loopback server of the folder `site`. It treats the data's file as `answer[0]` says."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = Path("site", self.path.lstrip("/"))
            fault = answer[0] if path.name == "time-series.csv" else None
            if not path.is_file() or fault == "busy":
                return self.send_error(503 if path.is_file() else 404)
            content = path.read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture(autouse=True)
def hub(workspace):
    return make_hub("site/team/hub/abc")


def assert_refused(done, reason):
    assert done.returncode != 0
    assert reason in done.stderr
    assert len(done.stderr.strip().splitlines()) <= 2
    assert not Path("run").exists()


def test_the_first_run_downloads_and_the_second_needs_no_server():
    with serving("site") as (url, asked):
        assert first_run(url).returncode == 0
    assert "/team/hub/abc/target-data/time-series.csv" in asked
    scores = Path("run/metrics.json").read_bytes()
    assert first_run(url).returncode == 0
    assert Path("run/metrics.json").read_bytes() == scores


def test_being_offline_is_said_in_a_line():
    assert_refused(first_run(f"http://127.0.0.1:{free_port()}"), "you seem to be offline")


@pytest.mark.parametrize(("fault", "reason"), [("busy", "answered 503"), ("cut", "transfer broke")])
def test_a_failed_download_leaves_nothing_in_the_way(hub, fault, reason):
    with publisher(answer := [fault]) as url:
        assert_refused(first_run(url), reason)
        assert list(Path("cache").rglob("time-series*.csv")) == []
        answer[0] = None
        assert first_run(url).returncode == 0
    (cached,) = Path("cache").rglob("time-series.csv")
    assert cached.read_bytes() == (hub / "target-data/time-series.csv").read_bytes()
