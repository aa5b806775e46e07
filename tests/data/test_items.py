import io

import polars as pl
import pytest

from nextitem import InputError
from nextitem.data.ids import Ids
from nextitem.data.items import read_items

SAVED_AS = {
    "plain": "item,title,tags\n1,Café crème,Hot|Drinks\n",
    "spreadsheet": "Products\n\nSKU;Product Name;Category;Price\n1;Café crème;Hot > Drinks;2,50\n;;;\nTotal;;;2,50\n",
    "MovieLens": "1::Café crème::Hot|Drinks\n",
    "RecBole": "item_id:token\tmovie_title:token_seq\tclass:token_seq\n1\tCafé crème\tHot Drinks\n",
    "printed list": "id,name,tags\n1,Café crème,\"['Hot', 'Drinks']\"\n",
    "commas": 'id,name,tags\n1,Café crème,"Hot, Drinks"\n',
    "two tag columns": "id,product,category,brand\n1,Café crème,Hot,Drinks\n",
    "a row a tag": "item,title,tag\n1,,Hot\n1,Café crème,Drinks\n1,Other,Hot\n",
    "orders": "InvoiceNo,StockCode,Description,Category\n5,1,Café crème ,Hot|Drinks\n",
    "JSON": '{"asin": "1", "title": "Café crème", "categories": [["Hot", "Drinks"]]}\n',
    "nested JSON": '{"products": [{"id": "1", "title": "Café crème", "genres": [{"id": 1, "name": "Hot"}, '
    '{"id": 2, "name": "Drinks"}]}]}',
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_reads_alike_however_it_was_saved(content):
    table = read_items(io.BytesIO(content.encode()))
    assert (table.ids.as_list, table.titles, table.tags) == (["1"], ["Café crème"], [["Hot", "Drinks"]])
    assert table.reading.rows == len(table) + sum(table.reading.dropped.values())


def test_named_columns():
    table = read_items({"a": [7], "b": ["x"], "c": ["y"], "title": ["z"]}, item="a", text="b,c", title="none")
    assert (table.ids.as_list, table.titles, table.texts, table.tags) == ([7], [None], ["x y"], [[]])
    assert read_items(table) is table


def test_numbered_categories_and_brands_stay_apart():
    assert read_items({"item": [1], "category_id": [5], "brand_id": [5]}).tags == [["categoryid 5", "brandid 5"]]


@pytest.mark.parametrize("vectors", [[[1, 2.5], None], ["[1, 2.5]", ""], ["1 2.5", None]])
def test_vectors(vectors):
    table = read_items(pl.DataFrame({"item": [1, 2], "title": ["a", "b"], "embedding": vectors}, strict=False))
    assert (table.vectors.tolist(), table.vectors.dtype) == ([[1, 2.5], [0, 0]], "float32")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"thing": [1], "title": ["a"]}, "--items-id"),
        ({"item": [1], "price": [5]}, "--items-title"),
        ({"item": [1, 2], "vector": ["1 2", "1"]}, "one length"),
        ({"item": [1, 2], "vector": ["1 2", "1 nan"]}, "row 2"),
    ],
)
def test_mistakes_are_named(columns, message):
    with pytest.raises(InputError, match=message):
        read_items(columns)


def test_a_join_is_by_id_and_keeps_the_logs_indices():
    table = read_items({"item": ["9", "2", "1"], "title": ["new", "two", "one"], "vector": [[9.0], [2.0], [1.0]]})
    joined = table.join(Ids(pl.Series([1, 5, 2])))
    assert (joined.table.ids.as_list, joined.table.titles) == ([1, 5, 2, 9], ["one", None, "two", "new"])
    assert (joined.table.vectors.ravel().tolist(), joined.missing, joined.unlogged) == ([1, 0, 2, 9], 1, 1)


def test_a_join_turns_ids_into_text_only_to_keep_a_spelling():
    joined = read_items({"item": ["7", "007"], "title": ["a", "b"]}).join(Ids(pl.Series([7])))
    assert joined.table.ids.as_list == ["7", "007"]


def test_a_join_with_no_common_id_shows_both_kinds():
    with pytest.raises(InputError, match=r"no id in common.*\['sku-1'\].*\[1\]"):
        read_items({"item": [1], "title": ["a"]}).join(Ids(pl.Series(["sku-1"])))
