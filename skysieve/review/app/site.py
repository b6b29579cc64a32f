"""The parts of a running app."""

from dataclasses import dataclass, field
from typing import Self

from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter, RateLimiter

from skysieve.review.app.desk import Desk
from skysieve.review.app.objects import NotFoundError
from skysieve.review.app.queue import Queue
from skysieve.review.app.tasks import Task
from skysieve.review.app.transients import Transients
from skysieve.review.app.variables import Variables
from skysieve.review.app.voting import Ballot


@dataclass(frozen=True)
class Site:
    desk: Desk
    queue: Queue
    ballots: dict[str, Ballot]
    limiter: RateLimiter = field(default_factory=lambda: FixedWindowRateLimiter(MemoryStorage()))

    @classmethod
    def at(cls, desk: Desk) -> Self:
        queue = Queue(desk)
        tasks: list[Task] = [Transients(desk, queue), Variables(desk)]
        return cls(desk, queue, {task.name: Ballot(desk, task) for task in tasks})

    @property
    def tasks(self) -> list[Task]:
        return [ballot.task for ballot in self.ballots.values()]

    def ballot(self, task: str) -> Ballot:
        if task not in self.ballots:
            raise NotFoundError(f"There is no task {task!r}. The tasks are: {', '.join(self.ballots)}.")
        return self.ballots[task]
