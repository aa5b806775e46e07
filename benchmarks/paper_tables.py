"""What `papers.py` runs for each paper. In full mode every row starts from its model's `paper` preset."""

from typing import Any, NamedTuple


class Table(NamedTuple):
    name: str
    data: str
    models: list[str] | dict[str, Any]
    options: dict[str, Any]  # of nextitem.evaluate


def variants(model, rows):
    return {label: {"model": model, "settings": settings} for label, settings in rows.items()}


def sweep(model, name, values, **fixed):
    return variants(model, {f"{name}={value}": {name: value, **fixed} for value in values})


SESSION_MODELS = ["itemknn", "sessionknn", "fpmc", "gru4rec", "narm", "stamp", "srgnn", "tagnn", "csgnn", "cgcd"]
SHARED_EXTRAS = {
    "no hard negatives": {"hard_negatives": 0},
    "dot product": {"cosine": 0},
    "no repeat head": {"repeat_head": False},
}


def session_tables(sets, full, studies):
    """No epoch is chosen by its result: nothing is held out, and each run makes exactly its passes."""
    protocol = {"protocol": "given", "exclude_seen": False, "seeds": 3}
    paper = protocol | {"preset": "paper"}
    brief = protocol | {"settings": {"holdout": 0, "epochs": 3}}
    for data in sets if full else ["yoochoose-100k"]:
        yield Table("comparison", data, SESSION_MODELS, paper)
        yield Table("defaults", data, SESSION_MODELS, protocol if full else brief)
        for name, models in studies.items():
            yield Table(name, data, models, paper if full and name != "extras" else brief)


def csgnn(full):
    plain = {"undirected_attention": False, "directed_attention": False}
    ablations = {
        "whole model": {},
        "undirected attention only": {"directed_attention": False},
        "directed attention only": {"undirected_attention": False},
        **{
            f"{name}, no attention": plain | {"structure": name}
            for name in ("series", "parallel", "undirected", "directed")
        },
        "no target attention": {"target_attention": False},
    }
    own_extras = {"no recency or null attention": {"recency": False, "null_attention": False}}
    studies = {"ablations": variants("csgnn", ablations), "extras": variants("csgnn", SHARED_EXTRAS | own_extras)}
    return session_tables(["diginetica", "yoochoose-1-64"], full, studies)


def cgcd(full):
    ablations = {
        "whole model": {},
        "factors, mean pooling": {"readout": "mean"},
        "unfactored, mean pooling": {"factors": 1, "readout": "mean"},
        "no independence loss": {"independence": 0},
        "own edges left in": {"hide_own_edges": False},
    }
    studies = {
        "ablations": variants("cgcd", ablations),
        "layers": sweep("cgcd", "layers", (1, 2, 3, 4) if full else (0, 2, 3, 4)),
        "factors": sweep("cgcd", "factors", (2, 4, 5, 10), dim=100),
        "extras": variants("cgcd", SHARED_EXTRAS),
    }
    return session_tables(["diginetica", "nowplaying"], full, studies)


def dconvsa(full):
    protocol = {"protocol": "leave-one-out", "negatives": 100, "k": 10, "exclude_seen": True}
    paper = protocol | {"preset": "paper", "seeds": 3 if full else 1}
    brief = protocol | {"settings": {"holdout": 0, "epochs": 10}}
    ablations = {
        "whole model": {"user": True},
        "convolution only": {"user": True, "branches": "convolution"},
        "attention only": {"user": True, "branches": "attention"},
        "no user": {"user": False},
    }
    for data in ["ml-1m", "amazon-beauty"] if full else ["amazon-beauty"]:
        study = paper if full else brief
        yield Table("comparison", data, ["popular", "bpr", "fpmc", "gru4rec", "sasrec", "dconvsa"], study)
        yield Table("preset", data, ["dconvsa"], paper)
        yield Table("ablations", data, variants("dconvsa", ablations), study)
        yield Table("taps", data, sweep("dconvsa", "taps", (2, 3, 4, 5) if full else (2, 5)), study)
        yield Table("layers", data, sweep("dconvsa", "layers", (1, 2, 3, 4) if full else (1, 3)), study)


def rl_cngcn(full):
    seeds = {"seeds": 3 if full else 1}
    ranked, cold = {"protocol": "random", "negatives": 1000, **seeds}, {"protocol": "cold-items", **seeds}
    ablations = {
        "capsule": {},
        "gcn": {"encoder": "gcn"},
        "gru": {"encoder": "gru"},
        "no graph": {"layers": 0},
        "no word terms": {"word_weight": 0},
    }
    compared = {name: name for name in ("popular", "itemknn", "bpr", "rl-cngcn")} | variants(
        "bpr", {"bpr, dim 256": {"dim": 256}}
    )
    for data in ("amazon-beauty", "amazon-office-partial"):
        yield Table("comparison", data, compared, ranked)
        yield Table("cold", data, ["random", "rl-cngcn", "auto"], cold)
    data = "amazon-beauty" if full else "amazon-office-partial"
    study = ranked | ({"preset": "paper"} if full else {"settings": {"holdout": 0, "dim": 64, "epochs": 8}})
    yield Table(
        "preset", data, ["rl-cngcn"], ranked | {"preset": "paper"} | ({} if full else {"settings": {"epochs": 10}})
    )
    yield Table("ablations", data, variants("rl-cngcn", ablations), study)
    yield Table("dim", data, sweep("rl-cngcn", "dim", (50, 100, 150, 200) if full else (32, 200)), study)


def sdesr(full):
    data, protocol = "ml-latest-small", {"protocol": "new-users", "k": 10, "distances": True}
    paper = protocol | {"preset": "paper", "seeds": 3 if full else 1}
    study = paper if full else paper | {"settings": {"epochs": 1, "prefixes": 30_000}}
    sweep_of_m = {"diversity": [0.0, 0.3, 0.5, 0.7, 1.0]}  # m is 1 − diversity, and needs no new training
    ablations = {
        "whole model": {},
        "no selector": {"long_term": "attention"},
        "no demand attention": {"demand_attention": False},
        "no habit split": {"habit_split": False},
    }
    yield Table("comparison", data, ["random", "kfn", "popular", "lstm", "desr", "sdesr"], paper | sweep_of_m)
    yield Table("defaults", data, ["popular", "sdesr"], protocol | sweep_of_m)
    yield Table("ablations", data, variants("sdesr", ablations), study)
    for name, values in {"preferences": (5, 1, 9), "kernel": (7, 3, 9), "labels": (10, 1, 20)}.items():
        yield Table(name, data, sweep("sdesr", name, values), study)


PAPERS = {"cgcd": cgcd, "csgnn": csgnn, "dconvsa": dconvsa, "rl-cngcn": rl_cngcn, "sdesr": sdesr}
