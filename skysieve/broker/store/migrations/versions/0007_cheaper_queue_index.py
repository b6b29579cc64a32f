"""The queue's index, with a condition that is cheaper to test: SQLite builds a table for each `IN`, at every write."""

import sqlalchemy as sa
from alembic import op

from skysieve.broker.store.migrations.columns import where

revision, down_revision = "0007", "0006"


def upgrade() -> None:
    op.drop_index("objects_waiting")
    by_rank: list[str | sa.TextClause] = ["survey", sa.text("round(night_rank * 10)"), "newest_mjd"]
    waiting = where("(route = 1 OR route = 2 OR route = 5) AND verdict = -1")
    op.create_index("objects_waiting", "objects", by_rank, **waiting)
