"""Volunteers' votes on one task: what each sees next, gold tests, and retirement by consensus."""

import json
import math
import random
import time
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from skysieve.base.errors import SkysieveError
from skysieve.broker.store import Store
from skysieve.review.app.accounts import Role
from skysieve.review.app.desk import Cached, Desk, Person
from skysieve.review.app.tasks import UNSURE, Task
from skysieve.review.crowd.rules import Rule, State, gold_share

if TYPE_CHECKING:
    from skysieve.review.crowd.live import Crowd

LEAST_VOTES = 3
"""The machine's counts as one, so no volunteer settles a subject alone."""
_MOST_LISTED = 200
_MOST_LEARNED_FROM = 200_000


class VoteError(SkysieveError):
    """A vote cannot be taken."""


class Receipt(BaseModel):
    truth: str | None = Field(description="The right answer, if the subject was a gold test")


class Grade(BaseModel):
    votes: int = 0
    agreement: float | None = None
    gold_seen: int = 0
    gold_right: int = 0
    skill_bits: float | None = None
    standing: str = "newcomer"


class Standing(BaseModel):
    state: State
    votes: dict[str, int]
    label: str | None
    probability: float | None
    strength: float | None = Field(description="The share of the votes that are for the label")


def tally(store: Store, task: str, subject: str) -> dict[str, int]:
    query = "SELECT answer FROM votes WHERE task = ? AND subject = ? AND truth IS NULL"
    return dict(Counter(row[0] for row in store.database.rows(query, task, subject)).most_common())


def referred(store: Store, task: str) -> list[str]:
    """Return the newest subjects that volunteers left to experts."""
    query = f"""SELECT subject FROM subjects WHERE task = ? AND state = '{State.EXPERT}'
        ORDER BY changed_unix_s DESC LIMIT {_MOST_LISTED}"""
    return [row[0] for row in store.database.rows(query, task)]


class Ballot:
    def __init__(self, desk: Desk, task: Task) -> None:
        self._desk, self.task = desk, task
        self._classes = [answer.name for answer in task.answers if answer.name != UNSURE]
        fixed = desk.settings.review.retirement == "fixed"
        self._rule = Rule.fixed(task.junk) if fixed else Rule(least_votes=LEAST_VOTES)
        self._crowd = Cached(self._learn, fresh_s=60)

    def warm_up(self) -> None:
        """Learn from the votes so far, if there are any, so that the next one does not wait for it."""
        if self._desk.store.database.rows("SELECT 1 FROM votes WHERE task = ? LIMIT 1", self.task.name):
            self._crowd.get()

    def next_subject(self, person: Person) -> str | None:
        """Experts get what volunteers could not settle. Volunteers get a test, or else what is nearest to retiring."""
        task, store = self.task, self._desk.store
        if person.role >= Role.EXPERT and (hard := task.still_open(referred(store, task.name))):
            return hard[0]
        query = f"""SELECT subject FROM subjects WHERE task = ? AND state = '{State.OPEN}'
            ORDER BY changed_unix_s DESC LIMIT {_MOST_LISTED}"""
        begun = [row[0] for row in store.database.rows(query, task.name)]
        fresh = self._unseen(person, task.still_open([*begun, *task.waiting()]))
        query = f"SELECT subject FROM subjects WHERE task = ? AND subject = ANY(?) AND state != '{State.OPEN}'"
        closed = {row[0] for row in store.database.rows(query, task.name, fresh)}
        if not (subject := next((each for each in fresh if each not in closed), None)):
            return None
        testing = random.random() < gold_share(self._votes_cast(person.name))
        if testing and (tests := self._unseen(person, list(gold := task.gold()))):
            # Each answer as often as any other, so that the rare ones are learned too.
            answer = random.choice(sorted({gold[each] for each in tests}))
            return random.choice([each for each in tests if gold[each] == answer])
        return subject

    def vote(self, person: Person, subject: str, answer: str) -> Receipt:
        task, store = self.task, self._desk.writer
        if answer not in (allowed := [each.name for each in task.answers]):
            raise VoteError(f"The answer {answer!r} is not one of {', '.join(allowed)}.")
        truth, is_open = task.gold().get(subject), bool(task.still_open([subject]))
        state = self.standing(subject).state
        if not (truth or is_open or tally(self._desk.store, task.name, subject)):
            raise VoteError(f"{subject!r} is not waiting for votes.")
        crowd, machine = self._crowd.get(), task.machine(subject) if is_open else None

        def work() -> None:
            if state is State.EXPERT and is_open and person.role >= Role.EXPERT:
                if answer != UNSURE:
                    task.settle(subject, answer, person.name)
                return self._save(subject, State.RETIRED, None if answer == UNSURE else answer, None, None)
            # The subject's row is written first, so that two votes on it take turns.
            taking = not truth and is_open and self._touch(subject, machine)
            statement = """INSERT INTO votes (task, subject, voter, answer, truth, cast_unix_s)
                VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id"""
            if not store.database.rows(statement, task.name, subject, person.name, answer, truth, time.time()):
                raise VoteError("You have voted on this subject already.")
            return self._weigh(subject, crowd, machine) if taking else None

        store.atomically(work)
        self._crowd.expire()
        return Receipt(truth=truth)

    def standing(self, subject: str) -> Standing:
        store, names = self._desk.store, ("state", "label", "probability", "strength")
        query = f"SELECT {', '.join(names)} FROM subjects WHERE task = ? AND subject = ?"
        rows = store.database.rows(query, self.task.name, subject) or [(State.OPEN, None, None, None)]
        return Standing(votes=tally(store, self.task.name, subject), **dict(zip(names, rows[0], strict=True)))

    def grade(self, name: str) -> Grade:
        if not (cast := self._votes_cast(name)):
            return Grade()
        found = self._crowd.get().grade(name)._asdict() | {"votes": cast}  # the crowd is learned only now and then
        return Grade.model_validate({key: None if each != each else each for key, each in found.items()})  # NaN

    def _votes_cast(self, name: str) -> int:
        query = "SELECT count(*) FROM votes WHERE task = ? AND voter = ?"
        return int(self._desk.store.database.rows(query, self.task.name, name)[0][0])

    def _unseen(self, person: Person, subjects: Sequence[str]) -> list[str]:
        query = "SELECT subject FROM votes WHERE task = ? AND voter = ? AND subject = ANY(?)"
        seen = {row[0] for row in self._desk.store.database.rows(query, self.task.name, person.name, list(subjects))}
        return [each for each in subjects if each not in seen]

    def _touch(self, subject: str, machine: Sequence[float] | None) -> bool:
        """Return whether the subject still takes votes."""
        statement = f"""INSERT INTO subjects (task, subject, state, machine, changed_unix_s)
            VALUES (?, ?, '{State.OPEN}', ?, ?)
            ON CONFLICT (task, subject) DO UPDATE SET changed_unix_s = excluded.changed_unix_s RETURNING state"""
        opinion = json.dumps(list(machine)) if machine else None
        ((state,),) = self._desk.writer.database.rows(statement, self.task.name, subject, opinion, time.time())
        return State(state) is State.OPEN

    def _weigh(self, subject: str, crowd: "Crowd", machine: Sequence[float] | None) -> None:
        query = "SELECT voter, answer FROM votes WHERE task = ? AND subject = ? AND truth IS NULL ORDER BY id"
        votes = self._desk.writer.database.rows(query, self.task.name, subject)
        counted = [vote for vote in votes if vote[1] != UNSURE]
        out_of_votes = len(votes) >= (self._rule.most_votes or math.inf)
        if not counted:
            return self._save(subject, State.EXPERT if out_of_votes else State.OPEN, None, None, None)
        now = crowd.weigh([voter for voter, _ in counted], [answer for _, answer in counted], machine, self._rule)
        state = State.EXPERT if now.state is State.OPEN and out_of_votes else now.state
        if state is State.RETIRED and self.task.needs_expert(subject, now.label):
            state = State.EXPERT
        if state is State.RETIRED:
            self.task.settle(subject, now.label, None)
        return self._save(subject, state, now.label, now.probability, now.strength)

    def _save(self, subject: str, state: State, *consensus: str | float | None) -> None:
        statement = (
            "UPDATE subjects SET state = ?, label = ?, probability = ?, strength = ? WHERE task = ? AND subject = ?"
        )
        self._desk.writer.database.run(statement, str(state), *consensus, self.task.name, subject)

    def _learn(self) -> "Crowd":
        from skysieve.review.crowd.live import Crowd
        from skysieve.review.crowd.votes import Votes

        # `|| ''` hides the task from its index, through which every vote ever cast would be read and sorted.
        query = """SELECT subject, voter, answer, truth FROM votes WHERE task || '' = ? AND answer != ?
            ORDER BY id DESC LIMIT ?"""
        rows = self._desk.store.database.rows(query, self.task.name, UNSURE, _MOST_LEARNED_FROM)[::-1]
        subjects, voters, answers = ([row[column] for row in rows] for column in range(3))
        gold = {row[0]: row[3] for row in rows if row[3]} | dict(self.task.gold())
        query = "SELECT subject, machine FROM subjects WHERE task = ? AND subject = ANY(?) AND machine IS NOT NULL"
        opinions = self._desk.store.database.rows(query, self.task.name, sorted(set(subjects)))
        machine = {subject: json.loads(each) for subject, each in opinions}
        return Crowd.learn(Votes.of(subjects, voters, answers, self._classes), gold, machine)
