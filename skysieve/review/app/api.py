"""The experts' half of the JSON API. The pages are drawn from what these same functions return."""

from typing import Annotated, Literal

from fastapi import APIRouter, BackgroundTasks, HTTPException, Path, Query
from pydantic import BaseModel, Field

from skysieve.broker.people import audits, verdicts
from skysieve.broker.people.restoring import restore_objects
from skysieve.broker.people.verdicts import Given
from skysieve.review.app import marks, notes, objects, outliers, search, tonight, voting
from skysieve.review.app.desk import LINE_PATTERN
from skysieve.review.app.guards import EXPERTS, OBJECT, Expert, Here, Named
from skysieve.review.app.objects import Key, NotFoundError, Row, View, must_exist
from skysieve.review.app.queue import MOST_COUNTED, TASK, Card, Order
from skysieve.schemas.vocabulary import Route, Verdict

router = APIRouter(prefix="/api", dependencies=[EXPERTS], tags=["experts"])

PAGE_ROWS = 50
_LARGEST_ID = 2**62
Id = Annotated[int, Path(ge=0, le=_LARGEST_ID)]
Line = Annotated[str, Field(max_length=200, pattern=LINE_PATTERN)]
Before = Annotated[int, Query(ge=0, le=_LARGEST_ID)]
Skip = Annotated[list[Line], Query(max_length=100, default_factory=list, description="Each is SURVEY/OBJECT")]


class Found(BaseModel):
    view: View
    aliases: list[str]
    decisions: list[Row] = Field(description=f"The last {objects.MOST_DECISIONS}, oldest first")
    verdicts: list[Given]
    votes: dict[str, int]
    notes: list[notes.Note]
    boxes: dict[str, marks.Box]


class Garbage(BaseModel):
    objects: list[Row]
    next_before: int | None


class NewVerdict(BaseModel, extra="forbid"):
    verdict: Literal["good", "galactic", "proper-motion", "garbage", "unsure"]
    decision_id: int | None = Field(default=None, ge=0, le=_LARGEST_ID, description="The one that you saw")
    chosen_by: Literal["rank", "learning", "search"] = "search"
    replaces: int | None = Field(default=None, description="The id of the standing verdict, if yours is to replace it")


class Restore(BaseModel, extra="forbid"):
    route: Literal["eyeball", "extragalactic", "galactic", "variable"] = "eyeball"


class NewTag(BaseModel, extra="forbid"):
    kind: Literal["tag"]
    text: notes.Tag


class NewComment(BaseModel, extra="forbid"):
    kind: Literal["comment"]
    text: notes.Text


class GroupTag(BaseModel, extra="forbid"):
    subjects: list[Line] = Field(max_length=outliers.MOST_OUTLIERS)
    text: notes.Tag


@router.get("/tonight")
def latest_night(site: Here, survey: Line | None = None) -> tonight.Tonight | None:
    """A survey's latest night: counts by route, rate, lag, positions and the best candidates."""
    survey = survey or next(iter(site.desk.surveys()), "")
    return tonight.tonight(site.desk, site.queue, survey)


@router.get("/queue")
def waiting(
    site: Here, survey: Line | None = None, limit: Annotated[int, Query(ge=1, le=MOST_COUNTED)] = PAGE_ROWS
) -> list[Row]:
    """The recent objects that wait for a verdict, best first."""
    return objects.rows_of(site.desk.store, list(site.queue.ranked(limit, survey).values()))


@router.get("/queue/next")
def next_card(site: Here, person: Expert, skip: Skip, order: Order = "rank", survey: Line | None = None) -> Card | None:
    """The next object to judge, which is held for you for five minutes."""
    return site.queue.next_card(person.seat, order, survey, [Key.of(each) for each in skip])


@router.get("/search")
def find(
    site: Here, q: Annotated[Line, Query(description="A name or its start, #tag, or RA DEC [RADIUS_ARCSEC]")]
) -> list[Row]:
    """Objects by name, by tag or in a cone."""
    return search.search(site.desk.store, q)


@router.get("/garbage")
def garbage(site: Here, before: Before = _LARGEST_ID) -> Garbage:
    """A page of the objects in garbage, newest first, with the reasons."""
    ids = site.desk.store.garbage(before, PAGE_ROWS)
    return Garbage(
        objects=objects.rows_of(site.desk.store, ids), next_before=ids[-1] if len(ids) == PAGE_ROWS else None
    )


@router.get("/audit")
def losses(site: Here) -> dict[str, audits.Loss | None]:
    """By survey, the share of garbage that audits find to be real, with its 95% interval."""
    counters = site.desk.store.counters()
    return {survey: audits.loss(counters, survey) for survey in site.desk.surveys()}


@router.get("/outliers")
def outlier_groups(site: Here) -> list[outliers.Group]:
    """Groups of recent objects that fit no class."""
    return outliers.groups(site.desk)


@router.post("/tags", status_code=204)
def tag_all(site: Here, person: Expert, tag: GroupTag) -> None:
    """Tag many objects at once, which names or dismisses a group of outliers."""
    keys = list(map(Key.of, tag.subjects))
    if unknown := set(keys) - objects.standing_ids(site.desk.store, keys).keys():
        raise NotFoundError(f"There is no object {min(unknown).subject!r}. Nothing was tagged.")
    notes.add(site.desk.writer, keys, "tag", tag.text, person.name)


@router.post(f"{OBJECT}/verdicts", status_code=201)
def give_verdict(site: Here, person: Expert, key: Named, new: NewVerdict, later: BackgroundTasks) -> Given:
    """Give a verdict. It is published, and outranks the machine until it is undone or replaced.

    If a different one stands and `replaces` does not name it, the answer is 409, with its id in `X-Standing-Verdict`.
    """
    desk = site.desk
    must_exist(desk.store, key)
    verdict, limits = Verdict.of(new.verdict), desk.limits(key.survey)
    try:
        given = verdicts.give(
            desk.writer, *key, verdict, person.name, limits, new.decision_id, new.chosen_by, new.replaces
        )
    except verdicts.JudgedAlreadyError as error:
        raise HTTPException(409, str(error), {"X-Standing-Verdict": str(error.standing.id)}) from None
    later.add_task(site.queue.draw_audits)
    return given


@router.delete("/verdicts/{verdict_id}", status_code=204)
def undo_verdict(site: Here, verdict_id: Id) -> None:
    """Undo an object's newest verdict."""
    survey = verdicts.by_id(site.desk.store, verdict_id).survey
    verdicts.undo(site.desk.writer, verdict_id, site.desk.limits(survey))


@router.post(f"{OBJECT}/restore", status_code=204)
def restore(site: Here, key: Named, to: Restore | None = None) -> None:
    """Take an object out of garbage."""
    must_exist(site.desk.store, key)
    route, limits = Route.of((to or Restore()).route), site.desk.limits(key.survey)
    restore_objects(site.desk.writer, key.survey, [key.object_id], route, limits)


@router.post(f"{OBJECT}/notes", status_code=204)
def add_note(
    site: Here, person: Expert, key: Named, note: Annotated[NewTag | NewComment, Field(discriminator="kind")]
) -> None:
    """Add a tag or a comment."""
    must_exist(site.desk.store, key)
    notes.add(site.desk.writer, [key], note.kind, note.text, person.name)


@router.delete("/notes/{note_id}", status_code=204)
def remove_note(site: Here, note_id: Id) -> None:
    """Remove a tag or a comment."""
    notes.remove(site.desk.writer, note_id)


@router.get(OBJECT)
def one_object(site: Here, key: Named) -> Found:
    """An object in full: stamps, light curve, scores, context, decisions over time, verdicts and notes."""
    store, view = site.desk.store, objects.view_of(site.desk, key)
    return Found(
        view=view,
        aliases=search.aliases_of(store, view),
        decisions=objects.history(store, key),
        verdicts=verdicts.history(store, *key),
        votes=voting.tally(store, TASK, key.subject),
        notes=notes.of(store, key),
        boxes=marks.agreed(store, key),
    )
