"""The broker's state, in SQL."""

from skysieve.broker.store.database import Database, StoreError
from skysieve.broker.store.store import Objects, Progress, Store

__all__ = ["Database", "Objects", "Progress", "Store", "StoreError"]
