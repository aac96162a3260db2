import signal


def pytest_configure():
    # A shell's background jobs ignore SIGINT, and so would every process that a test of Ctrl-C starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
