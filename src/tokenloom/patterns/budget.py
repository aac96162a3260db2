"""A bound on the work of building tables, which can grow exponentially with the pattern."""


class NoAutomatonError(Exception):
    """The pattern has no automaton, or none of a bearable size. The message says why."""


class Budget:
    """Counts steps, not seconds, so that a pattern takes the same path on every machine."""

    def __init__(self, steps: int) -> None:
        self.left = steps

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise NoAutomatonError("its automaton would be too large")
