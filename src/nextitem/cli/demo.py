"""`nextitem demo`."""

from pathlib import Path
from typing import Annotated

import typer

from nextitem.cli import options
from nextitem.cli.output import AsJson, print_json
from nextitem.cli.reading import print_reading
from nextitem.cli.recommend import print_results
from nextitem.cli.train import print_held_out
from nextitem.models import DEFAULT_MODEL


def demo(
    out: Annotated[
        Path | None, typer.Option(help="A new folder to keep the log, the products and the model in.")
    ] = None,
    model: Annotated[str, typer.Option(help="`nextitem models` lists them.")] = DEFAULT_MODEL,
    seed: options.Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Go from a simulated shop's log to recommendations."""
    import nextitem
    from nextitem.data.shop import simulate_shop

    if out is not None:
        out.mkdir(parents=True)
    events, products = simulate_shop(seed=seed)
    log = nextitem.read(events)
    print_reading(log)
    trained = nextitem.train(log, model, items=products, seed=seed)
    if out is not None:
        events.write_csv(out / "clicks.csv")
        products.write_parquet(out / "products.parquet")
        trained.save(out / "shop.nextitem")

    catalogue = trained.catalogue
    visits = [list(dict.fromkeys(log.sequences[number].tolist()))[:2] for number in range(len(log.sequences))[-3:]]
    histories = [[catalogue.ids.as_list[item] for item in visit] for visit in visits]
    answers = [trained.recommend(history, 5, exclude_seen=True) for history in histories]
    if as_json:
        examples = [
            {"history": history, **answer.to_json()} for history, answer in zip(histories, answers, strict=True)
        ]
        return print_json({"held_out": trained.info.held_out, "examples": examples})
    print("The shop and its visitors are simulated.\n")
    print_held_out(trained.info)
    for visit, answer in zip(visits, answers, strict=True):
        print()
        print_results(answer, f"After {', then '.join(str(catalogue.title(item)) for item in visit)}:")
