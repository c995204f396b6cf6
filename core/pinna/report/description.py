"""What a file holds, in words."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pinna.data.batch import Batch, Histories, join
from pinna.data.hrtf import Hrtf
from pinna.data.parameters import PARAMETERS
from pinna.files.schema import units_in
from pinna.learning.stored import input_of


@dataclass(frozen=True)
class Description:
    """`facts` pairs a label with its text. `head` holds the first rows, for a picture."""

    facts: list[tuple[str, str]]
    head: Batch


def _command(entry: str) -> str:
    try:
        step = json.loads(entry)
        seed = "" if step["seed"] is None else f"seed {step['seed']}, "
        return f"{step['command']}  ({seed}version {step['version']})"
    except (ValueError, TypeError, KeyError):
        return entry


def _network_facts(network: Batch) -> list[tuple[str, str]]:
    stored = network.shared
    (cameras, depth), losses = input_of(network), stored["losses"]
    learnt = [
        v
        for name, v in stored.items()
        if name.startswith("weights/") and not name.endswith(("_mean", "_var", "_tracked"))
    ]
    best = f"; best is {losses[:, 1].argmin() + 1}, validation loss {losses[:, 1].min():.4g}" if len(losses) else ""
    return [
        ("name", str(network.rows["id"][0]) + (" (checkpoint of an unfinished run)" if "progress" in stored else "")),
        ("input", f"{cameras}, {'with' if depth else 'without'} depth"),
        ("output", f"{len(stored['outputs'])} parameters"),
        ("weights", f"{sum(values.size for values in learnt):,}"),
        ("epochs", f"{len(losses)}{best}"),
        ("recipe", str(stored["recipe"])),
    ]


def hrtf_facts(hrtf: Hrtf) -> list[tuple[str, str]]:
    (_, low, near), (_, high, far), bins = hrtf.positions.min(0), hrtf.positions.max(0), hrtf.bins
    data = (
        f"{hrtf.values.shape[2]} taps at {hrtf.rate:g} Hz"
        if hrtf.rate
        else f"{len(bins)} frequencies, {bins.min():g} to {bins.max():g} Hz"
    )
    distance = f"{near:.3g}" + f" to {far:.3g}" * bool(far > 1.001 * near)
    return [
        ("kind", "SOFA"),
        ("ears", " and ".join(hrtf.sides)),
        ("directions", f"{len(hrtf.positions):,} at {distance} m, from {low:.0f}° to {high:.0f}° of elevation"),
        ("data", data),
        *([("solved", f"up to {hrtf.solved_up_to:g} Hz")] if np.isfinite(hrtf.solved_up_to) else []),
        *([("origin", hrtf.origin)] if hrtf.origin else []),
        *(("history", _command(entry)) for entry in hrtf.history),
    ]


def describe(batches: Iterable[Batch], keep: int) -> Description:
    """Read to the end, keeping the first `keep` ears, or the whole of a table."""
    head: list[Batch] = []
    count, histories, extremes = 0, Histories(), np.empty((0, len(PARAMETERS)))
    tallies: dict[str, Counter[str]] = {}
    for batch in histories.noting(batches):
        if count < keep or batch.kind == "table":
            head.append(batch if batch.kind == "table" else batch.take(slice(keep - count)))
        count += len(batch)
        for name, values in batch.keep("split", "network", "side", "seating").items():
            tallies.setdefault(name, Counter()).update(values.tolist())
        if "parameters" in batch.rows:
            extremes = np.percentile(np.vstack([extremes, batch.rows["parameters"]]), [0, 100], axis=0)

    first = join(head)
    facts = [("kind", first.kind), ("rig", first.rig or "none")]
    if first.kind == "network":
        facts += _network_facts(first)
    elif first.kind == "surface":
        from pinna.acoustics.solution import Solution

        solution = Solution.of(first)
        facts += [
            ("name", solution.name),
            ("solves", "{} of {}".format(*solution.progress)),
            ("solver", solution.solver),
            ("settings", str(first.shared["settings"])),
        ]
        facts += [
            (p.side, f"{len(p.flux):,} faces, {p.frequencies[0]:g} to {p.frequencies[-1]:g} Hz") for p in solution.parts
        ]
    else:
        start = f", starting with {first.rows['id'][0]}" if first.rows["id"][0] else ""
        facts.append(("rows" if first.kind == "table" else "ears", f"{count:,}{start}"))
        facts += [
            (name, ", ".join(f"{n:,} {value}" for value, n in tally.most_common())) for name, tally in tallies.items()
        ]
        if "image" in first.rows:
            facts.append(("cameras", str(first.cameras)))
        if len(extremes):
            varied = Counter(p.group for p, low, high in zip(PARAMETERS, *extremes) if not low == high == p.default)
            facts.append(("not at default", ", ".join(f"{n} {group}" for group, n in varied.items()) or "none"))
        for side, place in zip(("left", "right"), first.rows.get("microphones", [()])[0]):
            facts.append((f"{side} microphone", ", ".join(f"{x:.2f}" for x in place) + " mm"))
        if "vertices" in first.rows:
            extent = " × ".join(f"{x:.4g}" for x in np.ptp(first.rows["vertices"][0], axis=0))
            facts.append(
                ("extent", f"{extent} ({units_in(first, 'vertices')})" if "transform" in first.rows else f"{extent} mm")
            )
        for name, values in {**first.rows, **first.shared}.items():
            shape, unit = (
                values.shape if name in first.shared else (count, *values.shape[1:]),
                units_in(first, name),
            )
            form = "text" if unit == "text" else values.dtype.name + ("" if unit == "1" else f", {unit}")
            facts.append((f"/{name}", f"{' × '.join(map(str, shape))} {form}"))
    facts += [("history", _command(entry)) for entry in histories.merged]
    return Description(facts, first)
