"""Puts tests/ on pytest's import path, and tells CTest when a whole suite was skipped."""

import pytest

SKIPPED = 77  # the SKIP_RETURN_CODE of CMakeLists.txt


def pytest_sessionfinish(session, exitstatus):
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    is_clean = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    if is_clean and outcomes.get("skipped") and not outcomes.get("passed"):
        session.exitstatus = SKIPPED
