"""A synthetic sky that writes real packet formats."""

from skysieve.simulate.packet import ztf_packet
from skysieve.simulate.records import detection, forced_point, limit

__all__ = ["detection", "forced_point", "limit", "ztf_packet"]
