"""The other half of the JSON API: signing in, accounts, and what volunteers do."""

import threading

from fastapi import APIRouter, HTTPException, Request, Response
from limits import RateLimitItemPerMinute
from pydantic import BaseModel

from skysieve.base.errors import SkysieveError
from skysieve.review.app import accounts, marks, objects, voting
from skysieve.review.app.api import Line
from skysieve.review.app.guards import (
    EXPERTS,
    OBJECT,
    OPERATORS,
    Here,
    Named,
    Operator,
    Volunteer,
    address_of,
    set_cookie,
)

router = APIRouter(prefix="/api", tags=["people"])

WRONG_PASSWORDS = RateLimitItemPerMinute(10, multiples=5, namespace="passwords")
_ONE_HASH_AT_A_TIME = threading.Lock()
"""Each takes 64 MB."""


class Account(BaseModel):
    name: str
    role: str
    grades: dict[str, voting.Grade]


class Assignment(BaseModel):
    subject: str | None
    html: str | None
    answers: list[str]
    grade: voting.Grade


class Vote(BaseModel, extra="forbid"):
    subject: Line
    answer: Line


@router.post("/session", status_code=204)
def sign_in(site: Here, request: Request, response: Response, credentials: accounts.Credentials) -> None:
    """Sign a browser in. Other programs use a token."""
    with _ONE_HASH_AT_A_TIME:
        if not site.limiter.test(WRONG_PASSWORDS, address_of(request)):
            raise HTTPException(429, "Too many wrong passwords. Try again in five minutes.")
        if not accounts.are_right(site.desk.store, credentials):
            site.limiter.hit(WRONG_PASSWORDS, address_of(request))
            raise HTTPException(401, "The name or the password is wrong.")
    set_cookie(request, response, accounts.issue_token(site.desk.writer, credentials.name, accounts.SESSION_DAYS))


@router.delete("/session", status_code=204)
def sign_out(site: Here, person: Volunteer) -> None:
    """Sign out, or revoke the token that this is sent with."""
    accounts.revoke_token(site.desk.writer, person.seat)


@router.get("/people", dependencies=[OPERATORS])
def people(site: Here) -> list[Account]:
    """The accounts, and each one's grade in each task."""
    return [
        Account(name=name, role=role.text, grades={task: each.grade(name) for task, each in site.ballots.items()})
        for name, role in accounts.listed(site.desk.store).items()
    ]


@router.post("/people", status_code=204, dependencies=[OPERATORS])
def save_account(site: Here, account: accounts.NewAccount) -> None:
    """Add an account, or set its password and role anew."""
    accounts.save(site.desk.writer, account)


@router.delete("/people/{name}", status_code=204)
def remove_account(site: Here, person: Operator, name: Line) -> None:
    """Remove an account. Its verdicts and votes stay."""
    if name == person.name:
        raise SkysieveError("You cannot remove your own account.")
    accounts.remove(site.desk.writer, name)


@router.get("/tasks/{task}/next")
def next_subject(site: Here, person: Volunteer, task: str) -> Assignment:
    """The next subject for you to vote on, and your grade."""
    ballot = site.ballot(task)
    subject, answers = ballot.next_subject(person), [each.name for each in ballot.task.answers]
    html = subject and ballot.task.show(subject)
    return Assignment(subject=subject, html=html, answers=answers, grade=ballot.grade(person.name))


@router.post("/tasks/{task}/votes", status_code=201)
def vote(site: Here, person: Volunteer, task: str, vote: Vote) -> voting.Receipt:
    """Vote on a subject. If it was a test, the reply has the right answer."""
    return site.ballot(task).vote(person, vote.subject, vote.answer)


@router.get("/tasks/{task}/subjects/{subject:path}", dependencies=[EXPERTS])
def consensus(site: Here, task: str, subject: Line) -> voting.Standing:
    """A subject's votes, and its label with its probability and strength."""
    return site.ballot(task).standing(subject)


@router.get("/marks/next")
def next_to_mark(site: Here, person: Volunteer) -> objects.View | None:
    """The next object that needs your marks."""
    key = marks.next_key(site.desk, site.queue, person)
    return key and objects.view_of(site.desk, key, blind=True)


@router.put(f"{OBJECT}/marks", status_code=204)
def save_marks(site: Here, person: Volunteer, key: Named, drawn: marks.Marks) -> None:
    """Mark the host and an artefact. An expert's marks stand at once, and volunteers' when they agree."""
    marks.save(site.desk, person, key, drawn)
