import polars as pl
import pytest

from nextitem import read
from nextitem.data.items import read_items
from nextitem.data.shop import simulate_shop


def test_a_seed_fixes_the_shop():
    first, again, other = (simulate_shop(200, 40, seed)[0] for seed in (0, 0, 1))
    assert first.equals(again) and not first.equals(other)


@pytest.mark.parametrize(("sessions", "items"), [(1, 2), (50, 7), (12_000, 600)])
def test_the_shop_reads_with_no_options_and_no_loss(sessions, items):
    events, products = simulate_shop(sessions, items)
    log = read(events)
    joined = read_items(products).join(log.item_ids)
    assert (len(log), len(log.sequences), len(joined.table), joined.missing) == (len(events), sessions, items, 0)


def test_the_planted_patterns():
    events, products = simulate_shop()
    steps = events.join(products, on="item_id", maintain_order="left").with_columns(
        before=pl.col("category").shift().over("session_id"),
        again=~pl.struct("session_id", "item_id").is_first_distinct(),
    )
    assert (steps.filter(before="Camping|Tent")["category"] == "Camping|Sleeping Bag").mean() > 0.15
    assert 0.1 < steps["again"].mean() < 0.4
    assert events["user_id"].n_unique() < events["session_id"].n_unique() / 2
    arrivals = events.group_by("item_id").agg(pl.col("timestamp").min())["timestamp"]
    assert (arrivals > events["timestamp"].median()).sum() > 30
