"""What a catalogue can be for."""

from enum import StrEnum


class Role(StrEnum):
    GALAXIES = "galaxies"
    VARIABLES = "variables"
    CVS = "cvs"
    AGN = "agn"
    RADIO = "radio"
    STARS = "stars"
    TRANSIENTS = "transients"
    DUST = "dust"
