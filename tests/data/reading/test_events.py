import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from nextitem import InputError, read
from tests.data.reading.views import histories, lists

T = 1_700_000_001


def test_text_ids_stay_as_they_are(write):
    ids = ["007", "7", "0", "NA", "[PAD]", "é/1", "9007199254740993"]
    assert lists(read(write("session,item\n" + "".join(f"1,{item}\n" for item in ids)))) == [ids]


def test_typed_ids_keep_their_type_and_spelling():
    assert lists(read({"session": [1, 1], "item": [9007199254740993, 7]})) == [[9007199254740993, 7]]
    assert lists(read({"session": [1, 1], "item": [" a", "null"]})) == [[" a", "null"]]


@pytest.mark.parametrize("user", ["17850.0", '"17,850"', " 17850 "])
def test_a_number_format_is_no_part_of_an_id(write, user):
    log = read(write(f"user,item\n{user},a\nNA,b\n{user},NULL\n"))
    assert (log.user_ids.as_list, log.reading.dropped) == (["17850"], {"no item": 1, "no user": 1})


def test_rounded_ids_are_refused(write):
    with pytest.raises(InputError, match=r"row 3, column 'item': the id '4\.00638E\+12' has been rounded"):
        read(write("session,item\n1,12\n1,4.00638E+12\n"))
    with pytest.raises(InputError, match="lost its last digits"):
        read({"session": [1], "item": [float(2**60)]})


@pytest.mark.parametrize(
    ("header", "roles"),
    [
        ("USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE", "user item time event_type"),
        ("timestamp,visitorid,event,itemid,transactionid", "time user event_type item basket"),
        ("event_time,product_id,user_id,user_session", "time item user session"),
        ("InvoiceNo,StockCode,Quantity,InvoiceDate,CustomerID", "basket item quantity date user"),
        ("reviewerID,asin,overall,unixReviewTime", "user item rating time"),
        ("sequence,item,position", "session item position"),
    ],
)
def test_usual_names(header, roles):
    columns = header.split(",")
    assert read({column: [1] for column in columns}).reading.roles == dict(zip(roles.split(), columns, strict=True))


def test_of_two_columns_the_better_name_wins_unless_it_is_sparse():
    log = read({"user_id": [None, 5], "user_pseudo_id": [1, 1], "sku": ["x", "y"], "item_id": ["a", "b"]})
    assert (histories(log), log.reading.roles["user"]) == (["a b"], "user_pseudo_id")
    assert "The item is 'item_id', not 'sku'; --item chooses another." in log.reading.notes


def test_a_word_column_with_a_usual_name_takes_no_role():
    log = read({"user": [1, 1], "item": ["b", "a"], "day": ["Monday", "Friday"], "step": ["pay", "cart"]})
    assert (histories(log), list(log.reading.roles)) == (["b a"], ["item", "user"])


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"thing": [1], "user": [1]}, {}, "'thing', 'user'. Name it with --item"),
        ({"item": [1]}, {}, "--session or --user"),
        ({"item": [1], "user": [1]}, {"item": "itme"}, "Did you mean 'item'"),
        ({"item_id": [1], "ItemID": [2], "user": [1]}, {}, "'item_id' and 'ItemID'"),
        ({"item": [1], "user": [1]}, {"gap": "30m"}, "--gap needs times"),
        ({"item": [1], "user": [1]}, {"gap": "30"}, "not a duration"),
        ({"item": [1], "user": [1]}, {"min_rating": 4}, "--rating"),
        ({"item": [1], "user": [1], "rating": [3]}, {"min_rating": 4}, "of the 1 rows .* rated below 4: 1"),
        ({"item": [1, 2], "user": [1, 1], "type": ["view", "cart"]}, {"types": "view,carts"}, "Did you mean 'cart'"),
        ({"item": [1, 2], "user": [1, 1], "split": ["train", "tset"]}, {}, "row 2, column 'split': 'tset'"),
    ],
)
def test_mistakes_are_named(columns, options, message):
    with pytest.raises(InputError, match=message):
        read(columns, **options)


def test_a_log_passes_through_but_takes_no_options():
    log = read({"user": [1], "item": [1]})
    assert read(log) is log
    with pytest.raises(InputError, match="read already"):
        read(log, gap="1h")


def test_ties_keep_the_order_of_the_file():
    items = np.random.default_rng(0).permutation(40).tolist()
    assert lists(read({"session": [1] * 40, "item": items, "time": [T] * 40})) == [items]


def test_a_session_takes_its_user_even_before_the_login():
    log = read({"session": [1, 1, 2], "user": [None, "u", None], "item": list("abc")})
    assert (histories(log), log.sequences.users.tolist(), log.by_user) == (["a b", "c"], [0, -1], False)


def test_session_numbers_that_count_within_each_user():
    log = read({"session": [1, 1, 1, 2], "user": list("uvuu"), "item": list("abcd")})
    assert (histories(log), log.sequences.users.tolist()) == (["a c", "b", "d"], [0, 1, 0])


@pytest.mark.parametrize("gap", ["30m", "0.5 hours", "29m60s", timedelta(minutes=30)])
def test_a_gap_splits_histories_into_visits_oldest_first(gap):
    log = read({"user": list("uuuv"), "item": list("abcd"), "time": [T, T + 1800, T + 3601, T + 5]}, gap=gap)
    assert (histories(log), log.sequences.users.tolist(), log.by_user) == (["a b", "d", "c"], [0, 1, 0], False)
    assert json.dumps(log.reading.options)


def test_event_types():
    table = {"session": [1] * 4, "item": list("abcd"), "event_type": ["view", "Cart", "remove_from_cart", "purchase"]}
    assert read(table).reading.dropped == {"event type remove_from_cart": 1}
    log = read(table, types=["cart", "wishlist"], predict="purchase")
    assert (histories(log), log.sequences.wanted.tolist()) == (["b d"], [False, True])


def test_ratings_drop_nothing_unless_asked():
    table = {"user": [1] * 3, "item": list("abc"), "rating": ["1", "4,5", "4"]}
    assert (histories(read(table)), histories(read(table, min_rating=4))) == (["a b c"], ["b c"])


def test_returns_are_dropped():
    assert histories(read({"user": [1] * 3, "item": list("abc"), "quantity": ["2 pcs", "-1", "0"]})) == ["a c"]


def test_only_rows_at_one_instant_are_duplicates():
    table = {"session": [1] * 4, "item": list("abaa"), "time": [T, T, T, T + 1]}
    assert (histories(read(table)), read(table).reading.dropped) == (["a b a"], {"logged twice": 1})
    for other in ({"time": ["2024-01-01"] * 4}, {"position": [1, 2, 3, 4]}, {"type": ["view", "view", "cart", "view"]}):
        assert len(read(table | other)) == 4
    assert len(read(table, keep_duplicates=True)) == 4


def test_robots():
    owners = [0] * 3000 + list(range(1, 50))
    table = {"item": np.arange(len(owners)), "time": T + np.arange(len(owners))}
    assert len(read(table | {"session": owners})) == len(read(table | {"user": owners})) == 49
    assert len(read(table | {"session": owners}, max_length=0)) == len(owners)
    assert len(read(table | {"user": owners, "time": T + 3600 * table["item"]})) == len(owners)  # merely loyal
    agents = ["Mozilla/5.0 (compatible; Googlebot/2.1)", "Mozilla/5.0 (Android; CUBOT X30)", None]
    assert histories(read({"session": [1, 2, 3], "item": list("abc"), "user_agent": agents})) == ["b", "c"]


def test_a_split_column():
    table = {"session": [1, 2, 3], "item": list("abc")}
    assert read(table | {"split": ["Train", "valid", "TEST"]}).is_test.tolist() == [False, False, True]
    assert read(table | {"split": ["A", "B", "A"]}).is_test is None


def orders():
    items = [f"i{number:02}" for number in range(20)]
    return pl.DataFrame({"user": 1, "order_id": [7] * 20 + [3] * 20, "item": items * 2, "time": range(T, T + 40)})


def test_baskets_are_whole_and_shuffled_whatever_the_files_order():
    log = read(orders())
    [history] = lists(log)
    assert lists(read(orders().reverse())) == [history]
    assert sorted(history[:20]) == sorted(history[20:]) not in (history[:20], history[20:])
    assert history[:20] != history[20:]
    assert log.sequences.is_target().tolist() == [False] * 20 + [True] * 20


def test_equal_times_can_stand_for_baskets():
    log = read({"user": [1] * 3, "item": list("abc"), "date": ["2024-01-01"] * 2 + ["2024-01-02"]}, basket="date")
    assert log.sequences.is_target().tolist() == [False, False, True]


def test_a_position_means_order_unless_only_the_basket_is_named():
    table = orders().drop("time").with_columns(position=pl.int_range(40) % 20)
    log = read(table)
    assert (lists(log), log.sequences.baskets) == ([table["item"].to_list()], None)
    assert read(table, **log.reading.options).sequences.baskets is None
    assert read(table, **read(table, basket="order_id").reading.options).sequences.baskets is not None


def test_a_guests_order_is_a_history_of_its_own():
    log = read({"user": ["u", "u", None, None, None], "order_id": [1, 2, 3, 4, None], "item": list("abcde")})
    assert (histories(log), log.sequences.users.tolist()) == (["a b", "c", "d"], [0, -1, -1])
    assert (log.sequence_ids.to_list(), log.reading.dropped) == (["u", "3", "4"], {"no user": 1})


def test_orders_with_no_customer_teach_what_is_bought_together():
    log = read(orders().drop("user"))
    assert (log.sequences.lengths.tolist(), int(log.sequences.is_target().sum())) == ([20, 20], 38)
