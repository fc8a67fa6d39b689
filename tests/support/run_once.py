"""A pytest plugin with which CI runs each test once, although it starts pytest twice.

It leaves out only the tests that have passed. So whatever the first run skipped, or could not
collect, for lack of an extra or a program, is in the second.
"""

from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--passed", type=Path, help="The file that lists the tests that have passed.")


def pytest_configure(config):
    config.pluginmanager.register(Passed(config.getoption("passed")))


class Passed:
    def __init__(self, path):
        self._path = path
        self._names = set(path.read_text().splitlines()) if path.exists() else set()

    @pytest.hookimpl(trylast=True)  # xdist adds a test's group to its name
    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if item.nodeid not in self._names]

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            self._names.add(report.nodeid)

    def pytest_terminal_summary(self, config):
        if not hasattr(config, "workerinput"):
            self._path.write_text("\n".join(sorted(self._names)))
