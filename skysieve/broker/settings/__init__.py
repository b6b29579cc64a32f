"""Settings, from flags, then `SKYSIEVE_` variables, then a TOML file."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self, cast

from pydantic import (
    BaseModel,
    Field,
    PlainValidator,
    ValidationError,
    field_validator,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from skysieve.base.errors import SkysieveError
from skysieve.base.toml import read_toml
from skysieve.broker.location import Location, store_location
from skysieve.broker.settings.sections import (
    Archive,
    AtlasStream,
    Classes,
    Cluster,
    Metrics,
    Notices,
    Output,
    Retention,
    Review,
    RubinStream,
    Stream,
    Thresholds,
    UserPath,
)

__all__ = [
    "SURVEY_NAMES",
    "Archive",
    "AtlasStream",
    "Cluster",
    "Metrics",
    "Notices",
    "Output",
    "Retention",
    "Review",
    "RubinStream",
    "Settings",
    "Stream",
    "Thresholds",
    "setting_names",
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SKYSIEVE_", env_nested_delimiter="__", extra="forbid", frozen=True)

    store: Annotated[Location, PlainValidator(store_location)] = Field(default=Path("skysieve.db"), repr=False)
    catalogs: UserPath | None = None
    models: UserPath | None = None
    shadow_models: UserPath | None = None
    shadow_folder: UserPath = Path("shadow")
    filters: UserPath | None = None
    batch_size: int = Field(default=2000, ge=1, le=20_000)
    stamp_budget_mb: float = Field(default=2000.0, ge=0, allow_inf_nan=False)
    surveys: list[str] = []
    ztf: Stream = Stream()
    rubin: RubinStream = RubinStream()
    atlas: AtlasStream = AtlasStream()
    notices: Notices = Notices()
    classes: Classes = Classes()
    output: Output = Output()
    retention: Retention = Retention()
    archive: Archive = Archive()
    review: Review = Review()
    metrics: Metrics = Metrics()

    @field_validator("surveys")
    @classmethod
    def _known(cls, surveys: list[str]) -> list[str]:
        if not {each.lower() for each in surveys} <= set(SURVEY_NAMES):
            raise ValueError(f"the surveys are {', '.join(SURVEY_NAMES)}")
        return [each.lower() for each in surveys]

    @property
    def streams(self) -> dict[str, Stream]:
        """Those that `run` reads: the ones named, or else the ones configured, or else the first."""
        configured = [name for name in SURVEY_NAMES if self.stream(name).configured]
        return {name: self.stream(name) for name in self.surveys or configured or SURVEY_NAMES[:1]}

    def stream(self, survey: str) -> Stream:
        return cast(Stream, getattr(self, survey))

    @classmethod
    def load(cls, file: Path | None = None, flags: Mapping[str, object] = {}, defaults: Mapping[str, Any] = {}) -> Self:
        """Flags have dotted names, such as `output.format`, and are None when not given. `defaults` is as a file."""
        _refuse_misspelt_variables()
        from_file = read_toml(file, "settings") if file else {}

        class Layered(cls):  # type: ignore[valid-type,misc]
            @classmethod
            def settings_customise_sources(
                cls, settings_cls: type[BaseSettings], **sources: PydanticBaseSettingsSource
            ) -> tuple[PydanticBaseSettingsSource, ...]:
                tables = (InitSettingsSource(settings_cls, dict(each)) for each in (from_file, defaults))
                return sources["init_settings"], sources["env_settings"], *tables

        try:
            return Layered(**_nested(flags))
        except SettingsError as error:
            raise SkysieveError(f"A SKYSIEVE_ variable is wrong (lists and tables are JSON): {error}") from None
        except ValidationError as error:
            origin = f"in {file}, the flags or the environment" if file else "in the flags or the environment"
            # Without the values, which may be secrets.
            faults = "; ".join(_fault(each["loc"], each["type"], each["msg"]) for each in error.errors())
            raise SkysieveError(f"Bad setting {origin}: {faults}") from None


SURVEY_NAMES = [name for name, field in Settings.model_fields.items() if isinstance(field.default, Stream)]


def _nested(flags: Mapping[str, object]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in flags.items():
        if value is not None:
            *sections, key = name.split(".")
            table = nested
            for section in sections:
                table = table.setdefault(section, {})
            table[key] = value
    return nested


def setting_names(section: type[BaseModel] = Settings, prefix: str = "") -> list[str]:
    names = []
    for name, field in section.model_fields.items():
        nested = isinstance(field.default, BaseModel)
        names += setting_names(type(field.default), f"{prefix}{name}.") if nested else [prefix + name]
    return names


def _refuse_misspelt_variables() -> None:
    """One that resembles no setting is let be: it may be a forwarder's token, or a container's link to a service."""
    names = (*setting_names(), *Settings.model_fields, "config", "log_format")
    known = {name.upper().replace(".", "__") for name in names}
    for variable in os.environ:
        prefix, _, name = variable.upper().partition("_")
        if prefix != "SKYSIEVE" or name.partition("__")[0] in known:
            continue
        if nearest := get_close_matches(name, known, 1, cutoff=0.8):
            raise SkysieveError(
                f"Bad variable {variable}: there is no such setting. The nearest is {prefix}_{nearest[0]}"
            )


def _fault(location: tuple[int | str, ...], kind: str, message: str) -> str:
    name = ".".join(map(str, location))
    if kind != "extra_forbidden":
        return f"{name}: {message}"
    nearest = get_close_matches(name.lower(), [*setting_names(), *Settings.model_fields], 1, 0)[0]
    return f"{name}: there is no such setting. The nearest is {nearest}"
