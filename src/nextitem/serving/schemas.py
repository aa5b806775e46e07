"""What the server takes and gives, with its limits."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MOST_BODY_BYTES = 1 << 20
MOST_HISTORY = 10_000
MOST_K = 1_000
MOST_FILTER_IDS = 50_000
MOST_TAGS = 100
MOST_IN_BATCH = 100
MOST_SESSION_EVENTS = 200
LONGEST_ID = 2_048


def _whole(value: object) -> object:
    """JSON has one kind of number, so 7.0 is 7, unless it is large enough to have lost digits."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


Whole = Annotated[int, BeforeValidator(_whole)]
Text = Annotated[str, Field(max_length=LONGEST_ID)]
Id = Annotated[Text | Whole, Field(union_mode="left_to_right")]
Session = Annotated[Annotated[str, Field(min_length=1, max_length=256)] | Whole, Field(union_mode="left_to_right")]
Time = Annotated[float, Field(ge=0, lt=9e9)]
FilterIds = Annotated[list[Id], Field(max_length=MOST_FILTER_IDS, fail_fast=True)]
Tags = Annotated[list[Text], Field(max_length=MOST_TAGS, fail_fast=True)]


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class Tagged(Body):
    k: Annotated[int, Field(ge=1, le=MOST_K), BeforeValidator(_whole)] = Field(10, description="Length of the list")
    tags: Tags | None = Field(None, description="Only items that have one of these tags")
    exclude_tags: Tags | None = Field(None, description="No item that has one of these tags")


class Filters(Tagged):
    allow: FilterIds | None = Field(None, description="Only these items")
    exclude: FilterIds | None = Field(None, description="Never these items")


class Recommend(Filters):
    model_config = _example(items=["sku-1", "sku-7"], k=10, exclude_seen="last")

    items: Annotated[list[Id], Field(max_length=MOST_HISTORY, fail_fast=True)] | None = Field(
        None, description="The visitor's items, oldest first. They replace any stored history"
    )
    times: Annotated[list[Time], Field(max_length=MOST_HISTORY, fail_fast=True)] | None = Field(
        None, description="Of the items, in seconds since 1970, for a model that reads them"
    )
    session: Session | None = Field(None, description="Without items, this session's events are the history")
    user: Id | None = Field(None, description="A user of the log. With no other history, their stored events count")
    exclude_seen: bool | Literal["last"] | None = Field(
        None, description="Leave out the history's items, or only its last. Default: as the log shows"
    )
    diversity: float | None = Field(None, ge=0, le=1, description="Trades likely items for ones that differ")
    explain: bool = Field(False, description="Give the reasons for each result")


class RecommendBatch(Body):
    model_config = _example(queries=[{"items": ["sku-1"]}, {"items": ["sku-7"], "k": 3}])

    queries: list[Recommend] = Field(max_length=MOST_IN_BATCH, fail_fast=True)


class Similar(Filters):
    model_config = _example(item="sku-1", k=10)

    item: Id


class Search(Tagged):
    model_config = _example(text="lamp", k=10)

    text: str = Field("", max_length=200, description="Words that an item's id, title or tags must all hold")


class Forget(Body):
    model_config = _example(session="visit-42")

    session: Session


class Events(Forget):
    model_config = _example(session="visit-42", items=["sku-1"])

    items: list[Id] = Field(min_length=1, max_length=MOST_SESSION_EVENTS, fail_fast=True, description="Oldest first")
    times: Annotated[list[Time], Field(max_length=MOST_SESSION_EVENTS, fail_fast=True)] | None = Field(
        None, description="Of the items. They count only in a session whose events all have one"
    )


# The rest only describe answers. Tests hold the server to them.


class Cause(Body):
    item: str | int
    effect: float = Field(description="How far the result's score falls without this item of the history")
    title: str | None


class Reasons(Body):
    history: list[Cause]
    signals: dict[str, float]


class Result(Body):
    item: str | int
    score: float
    title: str | None = None
    reasons: Reasons | None = None


class Answer(Body):
    recommendations: list[Result]
    unknown: list[str | int] = Field(description="Ids of the history that the model does not know")
    fallback: bool = Field(description="No id was known, so these are the most popular items")
    model_version: str


class Answers(Body):
    answers: list[Answer]


class Item(Body):
    item: str | int
    title: str | None
    tags: list[str]


class Items(Body):
    items: list[Item]


class Stored(Body):
    events: int = Field(description="How many the session now holds")


class Status(Body):
    status: str


class About(Body):
    model: str
    model_version: str
    trained_at: str
    items: int
    available: int
    has_vectors: bool = Field(description="Whether the model takes `diversity`")
    exclude_seen: bool
    refused: dict[str, str] = Field(description="Why the newest model file or availability list is not in use")


class Problem(Body):
    error: str
    field: str | None = Field(description="The part of the request that is at fault")
