"""A simulated shop, for the demo, tests and benchmarks. Its brands, products and visitors are made up."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from nextitem.errors import InputError

# Department, a product, and the accessory that tends to follow it.
_PAIRS = (
    ("Camping", "Tent", "Sleeping Bag"),
    ("Coffee", "Espresso Machine", "Coffee Grinder"),
    ("Running", "Trail Shoes", "Running Socks"),
    ("Photography", "Mirrorless Camera", "Camera Bag"),
    ("Cycling", "Gravel Bike", "Bike Helmet"),
    ("Kitchen", "Chef's Knife", "Cutting Board"),
    ("Office", "Standing Desk", "Desk Lamp"),
    ("Audio", "Turntable", "Bookshelf Speakers"),
    ("Yoga", "Yoga Mat", "Yoga Block"),
    ("Garden", "Planter", "Watering Can"),
    ("Bedroom", "Duvet", "Pillow"),
    ("Travel", "Suitcase", "Packing Cubes"),
    ("Music", "Acoustic Guitar", "Guitar Strap"),
    ("Workshop", "Cordless Drill", "Drill Bit Set"),
    ("Pets", "Dog Harness", "Dog Lead"),
)
_BRANDS = ("Alderwick", "Brightfell", "Corvane", "Dunmarrow", "Elmsworth", "Fjellby", "Greyloch", "Halvern", "Ivarra")
_STYLES = ("Classic", "Compact", "Everyday", "Heritage", "Lite", "Pro", "Signature")
_COLOURS = ("Black", "Navy", "Olive", "Sand", "Slate", "White", "Rust", "Teal", "Plum", "Ochre", "Moss")
_START = datetime(2025, 1, 6, tzinfo=UTC)
_WEEKS = 12
_WEEK = 7 * 86_400
_SHELF_SIZE = 20
_LONGEST_VISIT = 60
_MOVES = _REPEAT, _ACCESSORY, _LOOKALIKE, _SAME_SHELF, _WANDER = range(5)
_MOVE_CHANCES = (0.15, 0.22, 0.28, 0.27, 0.08)


@dataclass(frozen=True)
class _Stock:
    """Items stand shelf after shelf. An even shelf holds products, and the next one their accessories."""

    shelf: np.ndarray  # [items]
    bounds: np.ndarray  # [shelves + 1]
    launch: np.ndarray  # [items] the week from which each is on sale
    demand: np.ndarray  # [weeks * items + 1] running total of each week's popularity

    def draw(self, rng: np.random.Generator, weeks: np.ndarray, shelves: np.ndarray | None = None) -> np.ndarray:
        """An item for each week, by its popularity then, from one shelf or from all."""
        items = len(self.shelf)
        first, stop = (0, items) if shelves is None else (self.bounds[shelves], self.bounds[shelves + 1])
        low, high = self.demand[weeks * items + first], self.demand[weeks * items + stop]
        points = low + rng.random(len(weeks)) * (high - low)
        order = np.argsort(points)  # sorted look-ups stay in the processor's cache
        drawn = np.empty(len(weeks), np.int64)
        drawn[order] = np.searchsorted(self.demand, points[order], side="right") - 1
        return np.clip(drawn - weeks * items, first, stop - 1)

    def beside(self, items: np.ndarray, shelves: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The items that stand some steps along from these, on the given shelves."""
        sizes = self.bounds[shelves + 1] - self.bounds[shelves]
        return self.bounds[shelves] + (items - self.bounds[self.shelf[items]] + steps) % sizes


def simulate_shop(sessions: int = 12_000, items: int = 600, seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Twelve weeks of visits, of five events on average, and the products that they browse.

    Events have `session_id`, `user_id`, `item_id` and `timestamp`, and are in time order.
    Products have `item_id`, `title`, `category`, `brand` and `description`.
    """
    if sessions < 1 or items < 2:
        raise InputError("A simulated shop needs at least one session and two items.")
    rng = np.random.default_rng(seed)
    stock = _stock(rng, items)
    products = _products(rng, stock)
    starts = np.sort(rng.integers(0, _WEEKS * _WEEK, sessions))
    users = (rng.random(sessions) ** 2 * (sessions // 2 + 1)).astype(np.int64)  # a few return often
    lengths = np.minimum(rng.geometric(1 / 4, sessions) + 1, _LONGEST_VISIT)
    offsets = np.cumsum(lengths) - lengths
    visited = _browse(rng, stock, starts // _WEEK, users, lengths, offsets)

    owners = np.repeat(np.arange(sessions), lengths)
    elapsed = np.cumsum(np.clip(rng.lognormal(3.5, 0.9, len(owners)), 2, 1500).astype(np.int64))
    seconds = int(_START.timestamp()) + (starts - elapsed[offsets])[owners] + elapsed
    order = np.argsort(seconds, kind="stable")
    events = pl.DataFrame(
        {
            "session_id": owners[order] + 1,
            "user_id": users[owners[order]] + 1,
            "item_id": products["item_id"].gather(visited[order]),
            "timestamp": pl.Series(seconds[order] * 1000).cast(pl.Datetime("ms", "UTC")),
        }
    )
    return events, products.sort("item_id")


def _stock(rng: np.random.Generator, items: int) -> _Stock:
    shelves = 2 * max(1, items // (2 * _SHELF_SIZE))
    shelf = np.arange(items) * shelves // items
    bounds = np.searchsorted(shelf, np.arange(shelves + 1))
    launch = np.where(rng.random(items) < 0.2, rng.integers(1, _WEEKS, items), 0)
    launch[bounds[:-1]] = 0  # no shelf is ever empty
    age = np.arange(_WEEKS, dtype=np.float32)[:, None] - launch.astype(np.float32)  # [weeks, items]
    novelty = 1 + 3 * (launch > 0) * np.exp(-np.abs(age) / 2)
    trend = np.cumsum(0.25 * rng.standard_normal((_WEEKS, items), np.float32), axis=0)
    appeal = rng.normal(0, 0.9, items) + rng.normal(0, 0.4 + 0.1 * np.log(shelves), shelves)[shelf]
    return _Stock(shelf, bounds, launch, np.append(0, np.cumsum((age >= 0) * novelty * np.exp(appeal + trend))))


def _browse(
    rng: np.random.Generator,
    stock: _Stock,
    weeks: np.ndarray,
    users: np.ndarray,
    lengths: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    """[events] the items of every session, one step of all sessions at a time."""
    visited = np.empty(lengths.sum(), np.int64)
    favourite = stock.shelf[stock.draw(rng, np.zeros(users.max() + 1, np.int64))][users]
    is_loyal = rng.random(len(users)) < 0.6
    visited[offsets] = np.where(is_loyal, stock.draw(rng, weeks, favourite), stock.draw(rng, weeks))
    for step in range(1, lengths.max()):
        active = np.flatnonzero(lengths > step)
        week, last = weeks[active], visited[offsets[active] + step - 1]
        shelf = stock.shelf[last]
        move = rng.choice(len(_MOVES), len(active), p=_MOVE_CHANCES)
        chosen = stock.draw(rng, week, shelf)
        chosen[move == _WANDER] = stock.draw(rng, week[move == _WANDER])
        earlier = visited[offsets[active] + rng.integers(0, max(1, step - 1), len(active))]
        accessory = stock.beside(last, shelf | 1, rng.geometric(0.7, len(active)) - 1)
        lookalike = stock.beside(last, shelf, rng.choice([-1, 1, 2], len(active), p=[0.25, 0.55, 0.2]))
        wish = np.select(
            [(move == _REPEAT) & (step > 1), (move == _ACCESSORY) & (shelf % 2 == 0), move == _LOOKALIKE],
            [earlier, accessory, lookalike],
            chosen,
        )
        visited[offsets[active] + step] = np.where(stock.launch[wish] <= week, wish, chosen)
    return visited


def _products(rng: np.random.Generator, stock: _Stock) -> pl.DataFrame:
    """Lookalikes share a brand, and so do a product and its accessories. Ids say nothing about either."""
    count = len(stock.shelf)
    place, pair = np.arange(count) - stock.bounds[stock.shelf], stock.shelf // 2
    kind = stock.shelf % (2 * len(_PAIRS))
    words = pl.DataFrame(
        {
            "number": rng.permutation(count) + 1,
            "department": pl.Series([department for department, _, _ in _PAIRS]).gather(kind // 2),
            "noun": pl.Series([noun for _, *nouns in _PAIRS for noun in nouns]).gather(kind),
            "brand": pl.Series(_BRANDS).gather((pair * 2 + place // 5) % len(_BRANDS)),
            "style": pl.Series(_STYLES).gather((pair + place) % len(_STYLES)),
            "colour": pl.Series(_COLOURS).gather(rng.integers(0, len(_COLOURS), count)),
            "series": pair // len(_PAIRS),
        }
    )
    series = pl.when(pl.col("series") > 0).then(pl.format(" S{}", "series")).otherwise(pl.lit(""))
    colour, noun, department = (pl.col(name).str.to_lowercase() for name in ("colour", "noun", "department"))
    return words.select(
        item_id="sku-" + pl.col("number").cast(pl.String).str.zfill(len(str(count))),
        title=pl.format("{} {} {}{}, {}", "brand", "style", "noun", series, "colour"),
        category=pl.format("{}|{}", "department", "noun"),
        brand="brand",
        description=pl.format("{} {} in {}, from the {} range by {}.", "style", noun, colour, department, "brand"),
    )
