"""An evaluation as one offline page, and as a notebook's summary."""

import warnings

from jinja2 import Environment, PackageLoader, StrictUndefined

from nextitem.evaluation.report import tables
from nextitem.evaluation.results import Evaluation
from nextitem.models import COUNT_BASELINES

_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def page(evaluation: Evaluation) -> str:
    from nextitem.evaluation.report.charts import charts

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # Matplotlib only measures the text that the browser draws
        images = charts(evaluation)
    has_baseline = any(outcome.model in COUNT_BASELINES for outcome in evaluation.outcomes)
    template = _TEMPLATES.get_template("page.html")
    return template.render(evaluation=evaluation, tables=tables, charts=images, has_baseline=has_baseline)


def summary(evaluation: Evaluation) -> str:
    return _TEMPLATES.get_template("summary.html").render(evaluation=evaluation, tables=tables)
