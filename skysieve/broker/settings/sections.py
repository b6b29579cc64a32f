"""The sections of the settings: what each holds, its defaults and its limits."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    SecretStr,
    StringConstraints,
    field_validator,
    model_validator,
)

from skysieve.base.logins import travels_in_clear, with_safe_login
from skysieve.broker.location import from_home

LOCAL_KAFKA = "127.0.0.1:9092"
Topics = Annotated[
    list[Annotated[str, StringConstraints(pattern=r"^([A-Za-z0-9._-]|\{date\})+$")]], Field(min_length=1)
]
UserPath = Annotated[Path, AfterValidator(from_home)]
Url = Annotated[str, StringConstraints(pattern=r"^https?://\S+$")]


def _dotted(table: Any) -> Any:
    """TOML reads an unquoted `sasl.mechanism = ...` as a table within a table."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for name, value in table.items():
        flat |= (
            {f"{name}.{key}": each for key, each in _dotted(value).items()}
            if isinstance(value, dict)
            else {name: value}
        )
    return flat


def _refuse_login_in_clear(url: str, name: str) -> None:
    if travels_in_clear(url):
        raise ValueError(
            f"{name} starts with http://, so its login would travel in the clear. "
            "Use https://, or on a network that you trust set allow_http = true beside it"
        )


class _Section(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    pass


class Thresholds(_Section, frozen=True):
    garbage: Literal["on", "shadow"] = "on"
    queue_rank: float = Field(default=7.0, ge=0, le=10)
    first_real: float = Field(default=0.1, ge=0, le=1)
    first_rank: float = Field(default=1.0, ge=0, le=10)
    second_rank: float = Field(default=2.0, ge=0, le=10)
    mean_rank: float = Field(default=3.0, ge=0, le=10)
    undecided_days: float = Field(default=15.0, gt=0)
    outburst_mag: float = Field(default=1.0, gt=0)


class Cluster(_Section, frozen=True):
    bootstrap: str = LOCAL_KAFKA
    username: str | None = None
    password: SecretStr | None = None
    kafka: Annotated[dict[str, str | bool | int | float], BeforeValidator(_dotted)] = Field(default={}, repr=False)

    @field_validator("kafka")
    @classmethod
    def _with_files_from_home(cls, kafka: dict[str, Any]) -> dict[str, Any]:
        files = (
            name for name, each in kafka.items() if name.endswith((".location", ".keytab")) and str(each)[:1] == "~"
        )
        return kafka | {name: str(from_home(Path(kafka[name]))) for name in files}

    def properties(self) -> dict[str, Any]:
        """Return what librdkafka needs to connect."""
        login = {"sasl.username": self.username, "sasl.password": self.password and self.password.get_secret_value()}
        given = {name: each for name, each in login.items() if each}
        return with_safe_login({"bootstrap.servers": self.bootstrap, **given, **self.kafka})


class Stream(Cluster, frozen=True):
    topics: Topics = ["ztf_{date}_programid1"]
    since: date | None = Field(default=None, ge=date(2017, 1, 1))
    refresh_s: float = Field(default=5.0, gt=0)
    decisions: Thresholds = Thresholds()

    @property
    def configured(self) -> bool:
        return bool(self.model_fields_set & {"bootstrap", "topics"})

    def group_id(self, wanted: str) -> str:
        return wanted


class RubinThresholds(Thresholds, frozen=True):
    garbage: Literal["on", "shadow"] = "shadow"  # until someone has checked what it would bin


class RubinStream(Stream, frozen=True):
    topics: Topics = ["lsst-alerts-v11"]
    decisions: RubinThresholds = RubinThresholds()
    registry: Url | None = Field(default=None, repr=False)
    allow_http: bool = False
    schemas: UserPath | None = None

    @model_validator(mode="after")
    def _can_sign_in_safely(self) -> Self:
        if self.registry and "@" in urlsplit(self.registry).netloc and not self.allow_http:
            _refuse_login_in_clear(self.registry, "registry")
        return self

    def group_id(self, wanted: str) -> str:
        """Rubin allows only those that begin with the account's name."""
        return f"{self.username}-{wanted}" if self.username else wanted


class AtlasThresholds(Thresholds, frozen=True):
    first_real: float = Field(default=0.0, ge=0, le=1)  # the published rules go by rank alone


class AtlasApi(_Section, frozen=True):
    url: Url | None = None
    allow_http: bool = False
    username: str | None = None
    password: SecretStr | None = None
    token: SecretStr | None = None
    lists: list[NonNegativeInt] = Field(default=[1, 2, 3, 4, 8, 12], min_length=1)
    follow_days: float = Field(default=30.0, gt=0, le=3650)
    every_s: float = Field(default=1800.0, gt=0)
    requests_per_hour: int = Field(default=100, ge=1, le=1_000_000)

    @model_validator(mode="after")
    def _can_sign_in_safely(self) -> Self:
        if self.url and not (self.token or (self.username and self.password)):
            raise ValueError("give a username and a password, or a token")
        if self.url and not self.allow_http:
            _refuse_login_in_clear(self.url, "url")
        return self


class AtlasStream(Stream, frozen=True):
    topics: Topics = ["atlas"]
    decisions: AtlasThresholds = AtlasThresholds()
    api: AtlasApi = AtlasApi()

    @property
    def configured(self) -> bool:
        return super().configured or self.api.url is not None


class Output(Cluster, frozen=True):
    prefix: str = Field(default="skysieve", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    format: Literal["avro", "json"] = "avro"
    create_topics: bool = True
    partitions: int = Field(default=4, ge=1)
    replicas: int | None = Field(default=None, ge=1)
    retention_days: float = Field(default=7.0, gt=0)
    heartbeat_s: float = Field(default=10.0, gt=0)
    max_backlog: int = Field(default=200_000, ge=1)


class Notices(Cluster, frozen=True):
    topics: list[Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._-]+$")]] = Field(
        default=["igwn.gwalert"], min_length=1
    )


class Classes(_Section, frozen=True):
    priors: dict[Literal["sn", "cv", "blazar", "agn", "flare", "rest"], PositiveFloat] = {}
    custom: list[UserPath] = []

    @field_validator("priors")
    @classmethod
    def _of_every_class(cls, priors: dict[str, float]) -> dict[str, float]:
        if 0 < len(priors) < 6:
            raise ValueError("give one for each of sn, cv, blazar, agn, flare and rest")
        return priors


class Retention(_Section, frozen=True):
    decisions_days: float = Field(default=90.0, ge=30)  # a duplicate is known by its first decision
    stamps_days: float = Field(default=90.0, gt=0)
    dead_letters_days: float = Field(default=90.0, gt=0)


class Archive(_Section, frozen=True):
    folder: UserPath = Path("archive")
    keep_nights: int = Field(default=365, ge=1)
    budget_gb: float = Field(default=200.0, gt=0)
    flush_s: float = Field(default=60.0, gt=0)


class Review(_Section, frozen=True):
    host: str = "127.0.0.1"
    port: int = Field(default=8465, ge=0, le=65_535)
    url: str | None = Field(default=None, pattern=r"^https?://[^/?#@\s]+/?$")
    recent_days: float = Field(default=2.0, gt=0)
    audit_share: float = Field(default=0.1, ge=0, le=0.5)
    retirement: Literal["weighted", "fixed"] = "weighted"
    requests_per_minute: int = Field(default=3000, ge=1)

    @field_validator("url")
    @classmethod
    def _without_slash(cls, url: str | None) -> str | None:
        return url and url.removesuffix("/")


class Metrics(_Section, frozen=True):
    host: str = "127.0.0.1"
    port: int = Field(default=9464, ge=0, le=65_535)
