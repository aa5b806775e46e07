"""From the files and tables that people have to a `Log`."""

from nextitem.data.reading.api import read

__all__ = ["read"]
