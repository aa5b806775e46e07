"""The benchmarks, with their credit, terms and public sources."""

from dataclasses import dataclass
from typing import Literal

from nextitem.errors import InputError, suggest


@dataclass(frozen=True)
class Dataset:
    name: str
    about: str
    protocol: str
    credit: str
    terms: str
    urls: tuple[str, ...]
    layout: Literal["pickled", "log", "log and items"]
    # SHA-256, of the one file that is downloaded or of the sequences that come out; the latter ignores line ends.
    checksum: str
    checksum_of: Literal["file", "sequences"] = "sequences"
    min_item_events: int = 0


def _github(repository: str, commit: str, folder: str, *names: str) -> tuple[str, ...]:
    return tuple(f"https://raw.githubusercontent.com/{repository}/{commit}/{folder}/{name}" for name in names)


_PICKLES = ("all_train_seq.txt", "test.txt")
_MOVIELENS = "https://files.grouplens.org/datasets/movielens"
_GROUPLENS = "GroupLens; Harper and Konstan 2015"
_UNSTATED = "Ask the publisher before you redistribute it or use it beyond research."

DATASETS = (
    Dataset(
        "diginetica",
        "Shop sessions; 43,097 items",
        "given",
        "DIGINETICA, CIKM Cup 2016",
        _UNSTATED,
        _github("CCIIPLab/GCE-GNN", "32e2eb918d41d8d60a5fc1271a8c458125e036f6", "datasets/diginetica", *_PICKLES),
        "pickled",
        "6332a6a20cb78b6ca5eec4e6d7e2b6a5ae8cffbc8e94c90e052f478f553f3be2",
    ),
    Dataset(
        "nowplaying",
        "Listening sessions; 60,416 tracks",
        "given",
        "Zangerle et al. 2014",
        _UNSTATED,
        _github("CCIIPLab/GCE-GNN", "2e4ed439a970e07b1724e32c0cb5c4ec2c1582f2", "datasets/Nowplaying", *_PICKLES),
        "pickled",
        "0c4171b32e31f45b8dbc53e8c698fdc44a8f6d697f95aad58b07a45ae6afa479",
    ),
    Dataset(
        "tmall",
        "Shop sessions with many repeats; 40,727 items",
        "given",
        "Alibaba, IJCAI-15",
        _UNSTATED,
        _github("CCIIPLab/GCE-GNN", "5054b78f00e2cdb143de952e6574285d88ec422e", "datasets/Tmall", *_PICKLES),
        "pickled",
        "2a13c3735ca6897d9ec6ce8c94bcaccc8a7748a8626a7a63b0ab5699a0547595",
    ),
    Dataset(
        "yoochoose-1-64",
        "The newest 64th of a shop's sessions; 17,745 items",
        "given",
        "YOOCHOOSE, RecSys Challenge 2015",
        _UNSTATED,
        _github(
            "AnsongLi/Disen-GNN",
            "8ca9b17b034fdeb5247e97b60c745b6c39d37db4",
            "Disen-GNN/datasets/yoochoose1_64",
            *_PICKLES,
        ),
        "pickled",
        "0c5165360f4241db5e66aec544c92a2151af74d5cffcb510e74e78125153ff78",
    ),
    Dataset(
        "yoochoose-100k",
        "A small sample of those sessions, with times; 2,933 items",
        "given",
        "YOOCHOOSE, RecSys Challenge 2015",
        _UNSTATED,
        _github(
            "rn5l/session-rec",
            "02cf50705942f13a7f7ad77b0816403fb88df0f5",
            "data/rsc15/prepared",
            "yoochoose-clicks-100k_train_full.txt",
            "yoochoose-clicks-100k_test.txt",
        ),
        "log",
        "6fa8521663a2987137c1fb31ef7690ddf425dfa94babd4d1d013e072587be0d4",
    ),
    Dataset(
        "ml-1m",
        "Film ratings by 6,040 users, with genres",
        "leave-one-out",
        _GROUPLENS,
        "Research, with acknowledgement. No redistribution or commercial use without permission.",
        (f"{_MOVIELENS}/ml-1m.zip",),
        "log and items",
        "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
        "file",
        min_item_events=5,
    ),
    Dataset(
        "ml-latest-small",
        "Film ratings by 610 users, with genres",
        "leave-one-out",
        _GROUPLENS,
        "Research, with acknowledgement; redistribution on the same terms. No commercial use without permission.",
        (f"{_MOVIELENS}/ml-latest-small.zip",),
        "log and items",
        "a4cd001d2c1e9f50c4242df3138ecfab258346b1083391e3fd18e5b890209898",
    ),
    Dataset(
        "amazon-beauty",
        "Reviews, 5-core; 22,363 users, 12,101 items; ids only",
        "leave-one-out",
        "McAuley et al. 2015",
        _UNSTATED,
        _github("RUCAIBox/CIKM2020-S3Rec", "e6c774da92dba847b00ac89e8bfc5c55cc44d378", "data", "Beauty.txt"),
        "log",
        "a9e56f73e4352b51c46b56ef65f24bec2597ae3ba2b046f13f90f65e6a8e5153",
    ),
    Dataset(
        "amazon-beauty-bert4rec",
        "Reviews, sparser; 40,226 users, 54,542 items; ids only",
        "leave-one-out",
        "McAuley et al. 2015",
        _UNSTATED,
        _github("FeiSun/BERT4Rec", "master", "data", "beauty.txt"),
        "log",
        "a20b34b5af01c8d7adb91bcf3edb2ab6598d022dc5926994f2ed87a95e2ee418",
    ),
    Dataset(
        "online-retail",
        "A year of a gift shop's orders, with titles",
        "time",
        "D. Chen, UCI Machine Learning Repository, doi:10.24432/C5BW33",
        "CC BY 4.0.",
        ("https://archive.ics.uci.edu/static/public/352/online+retail.zip",),
        "log and items",
        "f5385cbb54bbebf7196389109c6b0621faab0c304e3702548165e71c84aede8b",
        "file",
    ),
)


def find_dataset(name: str) -> Dataset:
    by_name = {dataset.name: dataset for dataset in DATASETS}
    if name.lower() not in by_name:
        raise InputError(f"There is no data set {name!r}. {suggest(name, by_name)}")
    return by_name[name.lower()]
