"""A report's files: figures, a table, and one page that holds them all."""

import base64
import csv
import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from hpcclust.plots.figure import save_figure
from hpcclust.scaling.figures import Drawing, draw_series
from hpcclust.scaling.projection import Model, Network, check_model, fit_model
from hpcclust.scaling.series import Measure, Series, collect_series
from hpcclust.scaling.timings import Run, label_conflicts

PAGE = "report.html"
_FORMATS = {int: ",", float: ",.3f"}
_DEFINITIONS = """
With P0 the fewest ranks or threads that were run, speedup is P0 T(P0) / T(P), efficiency is speedup / P,
and weak efficiency is T(P0) / T(P) at a fixed size a core. A run with more ranks or threads than cores is
marked as oversubscribed and gives counts only.
"""
_COUNTS = "Between reading and writing: the most on any rank, and that as a multiple of the mean."
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #22262b; background: white; max-width: 78rem;
       margin: 2rem auto; padding: 0 1rem }
h2 { border-top: 1px solid #c3c7cc; margin-top: 2.5rem; padding-top: 1rem }
nav a { margin-right: 1.2rem }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 1.2rem }
dd { margin: 0; overflow-wrap: anywhere }
dt, figcaption { color: #59616b }
figure { margin: 2rem 0 }
img { max-width: 100% }
.table { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
td, th { padding: .2rem .6rem; text-align: right; border-bottom: 1px solid #e9ebee }
.warning { border-left: 4px solid #d6403f; background: #fdf1f0; padding: .5rem 1rem; white-space: pre-wrap;
           overflow-wrap: anywhere }
"""


def build_report(runs: Sequence[Run], network: Network) -> dict[str, bytes]:
    """The content of each file, by name."""
    files: dict[str, bytes] = {}
    sections, rows = [], []
    all_series = collect_series(runs)
    for series in all_series:
        model = fit_model(series, network)
        sections += [f'<h2 id="{escape(series.name)}">{escape(series.name)}</h2>', _describe(series)]
        for drawing in draw_series(series, model):
            images = {kind: _render(drawing, kind) for kind in ("png", "svg")}
            files |= {f"{series.name}-{drawing.name}.{kind}": image for kind, image in images.items()}
            sections.append(_figure(drawing.caption, images["svg"]))
        if model:
            sections += _model_section(series, model)
        times = [_case(measure) | _times(series, measure) for measure in series.measures]
        counts = [_case(measure) | _counts(measure) for measure in series.measures]
        sections += ["<h3>Times</h3>", _table(times), f"<h3>Counts</h3><p>{_COUNTS}</p>", _table(counts)]
        rows += [
            {"study": series.name} | timed | counted for timed, counted in zip(times, counts, strict=True)
        ]
    files["table.csv"] = _as_csv(rows)
    files[PAGE] = _page(all_series, report_warnings(runs), sections).encode()
    return files


def report_warnings(runs: Sequence[Run]) -> list[str]:
    failures = dict.fromkeys(f"{run}: failed, {run.error}" for run in runs if run.error)
    return [*label_conflicts(runs), *failures]


def _case(measure: Measure) -> dict[str, Any]:
    run = measure.run
    use = "oversubscribed" if run.oversubscribed else "timed" if measure.is_timed else "counted"
    return {"points": run.points, "ranks": run.ranks, "threads": run.threads, "use": use}


def _times(series: Series, measure: Measure) -> dict[str, Any]:
    row: dict[str, Any] = {"repeats": len(measure.repeats)}
    row |= dict(zip(("seconds", "least", "most"), measure.seconds.round(4).tolist(), strict=True))
    row |= dict.fromkeys(("P0", "speedup", "efficiency", "weak_efficiency"), "")
    for curve in series.curves(weak=False) + series.curves(weak=True):
        for place in (place for place, other in enumerate(curve.measures) if other is measure):
            row["P0"] = int(curve.workers[0])
            row["weak_efficiency" if curve.weak else "efficiency"] = round(
                float(curve.efficiency[0, place]), 3
            )
            if not curve.weak:
                row["speedup"] = round(float(curve.speedup[0, place]), 3)
    return row


def _counts(measure: Measure) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for cost in ("points", "peak_memory", "bytes", "messages"):
        by_rank = measure.per_rank(cost)
        row[f"most_{cost}"] = int(by_rank.max())
        row[f"{cost}_imbalance"] = round(float(by_rank.max() / by_rank.mean()), 3) if by_rank.any() else ""
    return row


def _as_csv(rows: list[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([*map(list, rows[:1]), *(row.values() for row in rows)])
    return text.getvalue().encode()


def _render(drawing: Drawing, kind: str) -> bytes:
    save_figure(drawing.figure, image := io.BytesIO(), kind)
    return image.getvalue()


def _describe(series: Series) -> str:
    runs = [run for measure in series.measures for run in measure.repeats]
    largest, days = max(runs, key=lambda run: run.cores), sorted({run.started[:10] for run in runs})
    facts = {
        "Command": f"hpcclust {largest.command}",
        "Data": largest.data,
        "Machine": f"{largest.processor}; nodes: {largest.nodes}, cores: {largest.cores} in the largest run",
        "Software": ", ".join(filter(None, [largest.versions, largest.mpi])),
        "Measured": " to ".join(dict.fromkeys([days[0], days[-1]])),
    }
    return _definitions(facts)


def _model_section(series: Series, model: Model) -> list[str]:
    facts = {"Work": f"{model.fixed_seconds:.3g} s + {model.seconds_per_point * 1e6:.3g} µs a point held"}
    facts |= {cost.capitalize(): str(growth) for cost, growth in model.growth.items()}
    rows = [
        check._asdict()
        | {name: _rounded(getattr(check, name)) for name in ("measured", "modelled")}
        | {"modelled / measured": f"{check.modelled / check.measured:.2f}" if check.measured else ""}
        for check in check_model(series, model)
    ]
    return [
        "<h3>The model behind the projection</h3>",
        "<p>For the busiest of P ranks with m points each; logarithms are to base 2.</p>",
        _definitions(facts | {"Network": str(model.network)}),
        "<p>The times below were used to fit the work, though not the network. "
        "The counts are foretold from the runs on fewer ranks alone.</p>",
        _table(rows),
    ]


def _rounded(value: float) -> float:
    return round(value) if value >= 100 else float(value)


def _definitions(facts: dict[str, str]) -> str:
    return f"<dl>{''.join(f'<dt>{name}</dt><dd>{escape(text)}</dd>' for name, text in facts.items())}</dl>"


def _figure(caption: str, svg: bytes) -> str:
    source, text = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}", escape(caption)
    return f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'


def _table(rows: list[dict[str, Any]]) -> str:
    def line(tag: str, cells: Iterable[Any]) -> str:
        texts = (format(cell, _FORMATS.get(type(cell), "")).replace("_", " ") for cell in cells)
        return f"<tr>{''.join(f'<{tag}>{escape(text)}</{tag}>' for text in texts)}</tr>\n"

    body = "".join(line("td", row.values()) for row in rows)
    return f'<div class="table"><table>{line("th", rows[0])}{body}</table></div>'


def _page(all_series: list[Series], warnings: list[str], sections: list[str]) -> str:
    names = [escape(series.name) for series in all_series]
    return "\n".join(
        [
            '<!DOCTYPE html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>hpcclust scaling report</title><style>{_STYLE}</style><h1>Scaling report</h1><nav>",
            *(f'<a href="#{name}">{name}</a>' for name in names),
            f"</nav><p>{_DEFINITIONS}</p>",
            *(f'<p class="warning">{escape(warning)}</p>' for warning in warnings),
            *sections,
            "</html>",
        ]
    )
