import io
import signal
import sys

import pytest


def pytest_configure():
    # A shell's background jobs ignore SIGINT, and so would every process that a test of Ctrl-C starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def use_terminal(monkeypatch):
    """Called in a test, it puts a terminal that shows progress at once in the place of standard error."""

    def use():
        terminal = io.StringIO()
        terminal.isatty = lambda: True
        monkeypatch.setattr(sys, "stderr", terminal)
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr("tokenloom.progress._QUIET_SECONDS", 0)
        return terminal

    return use
