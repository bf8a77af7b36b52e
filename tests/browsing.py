"""Starting the product's servers, and using a page as a person does."""

import os
import subprocess
import sys
from contextlib import contextmanager

from helpers import free_port, wait_for

ODD = "${oc.env:HOME} <b>*x*</b> ![a](/b.png), [c]"
PHONE = {"width": 390, "height": 700}


@contextmanager
def served(command, folder, *words, **variables):
    """The address of `outbreaklab app` or `ui`, run in `folder`."""
    port = free_port()
    arguments = [sys.executable, "-m", "outbreaklab", command, *words, f"port={port}"]
    with subprocess.Popen(arguments, cwd=folder, env=os.environ | variables) as server:
        try:
            wait_for(f"http://127.0.0.1:{port}", server)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def settled(page):
    page.wait_for_timeout(300)
    page.locator("[data-test-script-state=notRunning]").wait_for()


def click(page, name):
    page.get_by_role("button", name=name).first.wait_for()
    settled(page)
    page.get_by_role("button", name=name).first.click()


def field(page, label):
    return page.get_by_role("combobox", name=label)


def choose(page, label, option):
    """Pick the first option that begins with these words."""
    field(page, label).wait_for()
    settled(page)
    field(page, label).click()
    field(page, label).fill(option[:12])
    page.get_by_role("option").filter(has_text=option).first.click()
    page.mouse.click(5, 400)
    settled(page)


def enter(page, label, text):
    page.get_by_label(label, exact=True).wait_for()
    settled(page)
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    settled(page)


def download(page, name):
    with page.expect_download() as started:
        click(page, name)
    return started.value.path()


def upload(page, path):
    page.locator("input[type=file]").wait_for(state="attached")
    settled(page)
    page.locator("input[type=file]").set_input_files(path)
    settled(page)
