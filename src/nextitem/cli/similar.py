"""`nextitem similar`."""

from typing import Annotated

import typer

from nextitem.cli import options
from nextitem.cli.output import AsJson, print_json
from nextitem.cli.recommend import print_results


def similar(
    model: options.ModelPath,
    item: Annotated[str, typer.Argument(help="The item's id.")],
    k: Annotated[int, typer.Option("-k", help="Length of the list.")] = 10,
    allow: Annotated[list[str] | None, typer.Option(help="Only this item; repeat for more.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="Never this item; repeat for more.")] = None,
    as_json: AsJson = False,
) -> None:
    """List an item's nearest neighbours."""
    import nextitem

    recommender = nextitem.load(model)
    results = recommender.similar(item, k, allow=allow or None, exclude=exclude)
    if as_json:
        return print_json(results.to_json())
    if results.fallback:
        return print_results(results, f"The model has no item {item!r}, so these are the most popular:")
    title = recommender.catalogue.title(recommender.catalogue.ids.index(item))
    print_results(results, title and f"Like {title}:")
