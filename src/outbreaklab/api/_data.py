"""The `data` command."""

from outbreaklab.config.compose import compose
from outbreaklab.jobs.job import Job
from outbreaklab.papers.wave_outlook import describe_waves
from outbreaklab.runs.datasets import describe, extract, list_sources
from outbreaklab.runs.result import Result


def data(*words: str) -> Result:
    """Describe a dataset, downloading it if need be.

    A first word of `list`, `waves` or `extract` names the sources, finds a series' waves, or
    turns bulletins into a panel.
    """
    if words[:1] == ("list",):
        return list_sources()
    if words[:1] == ("extract",):
        return extract(words[1:])
    if words[:1] == ("waves",):
        return describe_waves(Job(compose(words[1:], model="ltf")))
    return describe(Job(compose([word for word in words if word != "download"])))
