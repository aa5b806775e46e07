"""`nextitem export`."""

from pathlib import Path
from typing import Annotated

import typer

from nextitem.cli import options
from nextitem.cli.output import AsJson, print_json, printable
from nextitem.errors import InputError, needing


def export(
    model: options.ModelPath,
    out: Annotated[Path | None, typer.Option(help="The model file to write. It runs without PyTorch.")] = None,
    vectors: Annotated[Path | None, typer.Option(help="A Parquet file for each item's id and vector.")] = None,
    requirements: Annotated[
        Path | None, typer.Option(help="A text file for the packages that run and serve an exported model.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a model that needs no PyTorch, or its item vectors."""
    asked = {"out": out, "vectors": vectors, "requirements": requirements}
    paths = {name: path for name, path in asked.items() if path is not None}
    if not paths:
        raise InputError("Say what to write: --out MODEL, --vectors FILE.parquet or --requirements FILE.txt.")
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise InputError("--out, --vectors and --requirements each need a file of their own.")
    if vectors is not None and vectors.suffix.lower() != ".parquet":
        raise InputError(f"--vectors {vectors} is written as Parquet. End its name in .parquet.")
    from nextitem import storage
    from nextitem.recommender import load

    for path in paths.values():
        storage.check_writable(path)
        options.refuse_overwriting(path, [model])
    recommender = load(model)
    with needing("Install nextitem with its export extra, as in: pip install '.[export]'"):
        from nextitem.serving import export as exporting

        if vectors is not None:
            with storage.replacing(vectors) as draft:
                exporting.item_vectors(recommender).write_parquet(draft)
        if out is not None:
            exporting.exported(recommender).save(out)
    if requirements is not None:
        with storage.replacing(requirements) as draft:
            draft.write_text("".join(f"{line}\n" for line in exporting.slim_requirements(recommender)))
    if as_json:
        return print_json({name: str(path) for name, path in paths.items()})
    for path in paths.values():
        print(f"Wrote {printable(path)} ({path.stat().st_size:,} bytes).")
