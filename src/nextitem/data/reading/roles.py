"""Which column means what."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from nextitem.data.reading.cells import evaluate, is_blank
from nextitem.data.reading.table import Table, plain
from nextitem.errors import InputError, suggest

NO_COLUMN = "none"
Vocabulary = Mapping[str, list[str]]


def vocabulary(**names_of_role: str) -> Vocabulary:
    return {role: [plain(name) for name in names.split()] for role, names in names_of_role.items()}


ITEM_NAMES = """item_id item product_id sku sku_id product_sku item_sku stock_code article_id asin parent_asin aid iid
    movie_id track_id song_id video_id book_id news_id content_id listing_id business_id venue_id game_id anime_id
    recipe_id course_id post_id goods_id prod_id item_no item_number item_code product_code product_number variant_id
    variant_sku lineitem_sku items_id products_id isbn ean gtin upc barcode item_ids product_ids items products product
    article movie track song video artikelnummer artikel produkt_id produit producto 商品id 商品编号 商品"""

# Where several columns could fill a role, the name that stands first wins.
LOG_ROLES = vocabulary(
    item=ITEM_NAMES + " item_name product_name lineitem_name item_description page_path page_location url",
    session="""session_id session user_session ga_session_id visit_id visit sequence sequence_id session_key
        session_uuid session_token domain_sessionid id_visit sess_id sid seq_id playlist_id ga_session_number
        session_number visit_number sitzung sitzung_id 会话id""",
    user="""user_id user customer_id customer visitor_id visitor client_id user_pseudo_id full_visitor_id anonymous_id
        distinct_id domain_userid id_visitor reviewer_id member_id member_number account_id shopper_id buyer_id cust_id
        customer_number customer_no uid cookie_id device_id user_name customer_email email kundennummer kunde client
        cliente 用户id 用户""",
    time="""timestamp event_timestamp event_time time ts datetime event_datetime event_ts timestamp_ms timestamp_utc
        time_ms unix_time unix_timestamp epoch unix_review_time derived_tstamp collector_tstamp server_time click_time
        click_timestamp view_time order_time purchase_time occurred_at viewed_at clicked_at played_at purchased_at
        ordered_at created_at created date_hour_minute time_of_day clock
        zeitstempel uhrzeit zeit heure hora 时间戳 时间""",
    date="""date event_date invoice_date order_date purchase_date transaction_date visit_date review_date t_dat day dt
        datum fecha 日期""",
    offset="timeframe time_offset_ms offset_ms elapsed_ms time_offset_s offset_s offset_seconds elapsed_seconds",
    basket="""order_id basket_id basket invoice_no invoice_id invoice_number invoice order_no order_number receipt_id
        transaction_id bestellnummer 订单号""",
    position="""position pos step event_index event_number event_order hit_number sequence_number seq_no seq_num seq
        session_position order_number add_to_cart_order time_offset offset""",
    event_type="event_type event_name event action action_type behavior_type behavior interaction_type type",
    rating="rating ratings stars overall book_rating review_score",
    quantity="quantity qty lineitem_quantity menge",
    robot="is_bot is_robot bot is_crawler user_agent http_user_agent",
    split="split",
)
_ENOUGH = {"item": 1e-9, "basket": 1e-9}  # many rows of a sound log have neither


class MissingRole(InputError):
    """A table lacks a column that it needs. In a folder, it is some other kind of file."""


@dataclass
class Roles:
    columns: dict[str, str] = field(default_factory=dict)  # role: column
    notes: list[str] = field(default_factory=list)


def flag(role: str) -> str:
    return "--" + role.replace("_", "-")


def header_names(roles: Vocabulary, given: Iterable[str]) -> set[str]:
    """The plain names by which a header row is known."""
    usual = {name for names in roles.values() for name in names}
    return usual | {plain(name) for name in given if not name.isdigit() and name != NO_COLUMN} - {""}


def spellings(column: str) -> list[str]:
    """A nested column answers to its whole path, and to each tail of it."""
    steps = [step for step in column.split(".") if step not in ("$oid", "$date", "$numberLong")]  # MongoDB's wrappers
    return [plain(".".join(steps[start:])) for start in range(len(steps))]


def listed(columns: list[str]) -> str:
    if not columns:
        return "none"
    shown = ", ".join(repr(name[:40]) for name in columns[:30])
    return shown + (f" and {len(columns) - 30} more" if len(columns) > 30 else "")


def named_column(table: Table, name: str, option: str) -> str | None:
    """The column that a caller means by a name in any style, or by a number from 1."""
    if name in table.columns:
        return name
    if name.lower() in (NO_COLUMN, ""):
        return None
    for column in table.columns:
        if plain(name) in spellings(column):
            return column
    if name.isdecimal() and 1 <= int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
    advice = suggest(name, table.columns[:200]) if table.columns else ""
    raise MissingRole(f"{table.name} has no column {name!r}, which {option} names. {advice}")


def usual_columns(table: Table, names: list[str]) -> list[str]:
    """The columns that bear one of the names, best name first."""
    rank = {name: place for place, name in enumerate(names)}
    found = {column: [rank[name] for name in spellings(column) if name in rank] for column in table.columns}
    return sorted((column for column in found if found[column]), key=lambda c: (min(found[c]), c.count(".")))


def find_log_roles(table: Table, given: Mapping[str, str]) -> Roles:
    named = {role: named_column(table, name, flag(role)) for role, name in given.items()}
    if named.get("time", "") is None:  # `--time none` turns off every part of a time
        named = {"date": None, "offset": None} | named
    roles = Roles({role: column for role, column in named.items() if column is not None})
    for role in (role for role in LOG_ROLES if role not in named):
        free = [column for column in _candidates(table, role) if column not in roles.columns.values()]
        if free:
            roles.columns[role] = chosen = _best_filled(table, free, _ENOUGH.get(role, 0.9)) if free[1:] else free[0]
            if others := [column for column in free if column != chosen]:
                refuse_twins(table, role, chosen, others, flag(role))
                roles.notes.append(f"The {role} is {chosen!r}, not {listed(others)}; {flag(role)} chooses another.")
    _require(table, roles.columns)
    return roles


def _candidates(table: Table, role: str) -> list[str]:
    """The usual columns for a role, where some names mean it only in certain company."""
    names, present = LOG_ROLES[role], set(map(plain, table.columns))
    if role == "time" and present & set(LOG_ROLES["date"]) and "month" not in present:
        names = [*names, "hour"]
    elif role == "date" and "month" in present:
        names = [name for name in names if name != "day"]
    elif role == "basket" and "lineitemsku" in present:  # Shopify
        names = [*names, "name"]
    columns = usual_columns(table, names)
    if role in ("time", "date", "offset", "position"):  # not `step` = checkout, nor `day` = Monday
        columns = [column for column in columns if not _is_words(table.sample[column])]
    return columns


def _is_words(cells: pl.Series) -> bool:
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    filled = evaluate(cells.cast(pl.String), lambda cell: cell.filter(~is_blank(cell, pl.String())))
    return len(filled) > 0 and not filled.str.contains(r"\d").any()


def _best_filled(table: Table, columns: list[str], enough: float) -> str:
    """The first column that has enough values beside the fullest. A cookie's id so wins over a login's."""
    filled = table.sample.select((~is_blank(pl.col(c), table.schema[c])).sum() for c in columns).row(0)
    return next(column for column, count in zip(columns, filled, strict=True) if count >= enough * max(filled))


def refuse_twins(table: Table, role: str, chosen: str, others: list[str], option: str) -> None:
    for other in others:
        if plain(other) == plain(chosen) and not table.sample[other].equals(table.sample[chosen]):
            number = table.columns.index(chosen) + 1
            raise InputError(
                f"{table.name} has two columns that could be the {role}, {chosen!r} and {other!r}. "
                f"Choose one by name or number, as in {option} {number}."
            )


def _require(table: Table, columns: Mapping[str, str]) -> None:
    has = f"Its columns are {listed(table.columns)}."
    has_owner = columns.keys() & {"session", "user", "basket"}
    if not table.has_header and not (has_owner and "item" in columns):
        raise MissingRole(
            f"{table.name} has no header that says what its {len(table.columns)} columns are. Name them by number, "
            "as in --user 1 --item 2 --time 3, or pass --layout sequences if each line is a list of items."
        )
    if "item" not in columns:
        raise MissingRole(f"{table.name} has no column with a usual name for the item. {has} Name it with --item.")
    if not has_owner:
        raise MissingRole(
            f"{table.name} has no column that says whose events these are. {has} Name it with --session or --user."
        )
    for role in ("session", "user"):
        if columns.get(role) == columns["item"]:
            raise InputError(f"Column {columns['item']!r} of {table.name} cannot be both the item and the {role}.")
