"""This process's share of the workers. A server tells each of its drivers, as studies start and end."""

from dataclasses import dataclass


@dataclass
class Share:
    """This driver is number `rank` of `drivers`, counted from 0."""

    rank: int = 0
    drivers: int = 1

    def of(self, workers: int) -> int:
        """With more drivers than workers, each still asks for one, and Ray makes the last ones wait."""
        return min(workers, max(1, workers // self.drivers + (self.rank < workers % self.drivers)))


SHARE = Share()
