"""Item vectors from a pretrained sentence encoder."""

from os import PathLike, fspath

import numpy as np

from nextitem.data.text import plain
from nextitem.errors import InputError, needing
from nextitem.progress import note


def encoded(
    encoder: str | PathLike[str], titles: list[str | None], texts: list[str | None], tags: list[list[str]]
) -> np.ndarray:
    """[items, width] unit vectors, and zeros for an item with nothing to read. No code of the encoder's is run."""
    with needing("Install nextitem with its encoder extra, as in: pip install '.[encoder]'"):
        from sentence_transformers import SentenceTransformer

    sentences = [
        ". ".join(filter(None, [plain(title or "").strip(), ", ".join(own_tags), plain(text or "").strip()]))
        for title, text, own_tags in zip(titles, texts, tags, strict=True)
    ]
    if not any(sentences):
        raise InputError("The item table has no titles, texts or tags to encode. Name a column with --items-text.")
    try:
        model = SentenceTransformer(fspath(encoder), trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The encoder {fspath(encoder)!r} did not load: {str(error).partition(chr(10))[0]} Give a folder, or a "
            "model's name on the Hugging Face hub, such as sentence-transformers/all-MiniLM-L6-v2."
        ) from None
    note(f"Encoding {len(sentences):,} items")
    vectors = model.encode(sentences, normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vectors, np.float32) * np.array([*map(bool, sentences)])[:, None]
