"""The kinds of `sensitivity`: from their arguments to the sections of a table, and a plot."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import typer

from pinna.aliases import Row
from pinna.data.ears import Ears
from pinna.data.joining import join, only_ear
from pinna.data.parameters import NAMES
from pinna.files.sounds import read_ranks, read_sound, recordings
from pinna.rig.interface import matching_rig
from pinna.sound import protocol, textures
from pinna.sound.metrics import Metrics
from pinna.sound.protocol import Series
from pinna_cli.inputs import Source
from pinna_cli.messages import status

if TYPE_CHECKING:
    from pinna.sound.audibility import Experiment, Trial


def sound_series(
    what: list[str], fixed: dict[str, float], settings: int, instances: int, seed: int
) -> tuple[str, list[float], Series]:
    """A title, the settings, and their sounds."""
    folder = Path(what[0]).is_dir()
    if len(what) > 2 - folder:
        raise typer.BadParameter("give one folder, or one texture and one of its controls")
    if folder:
        files = recordings(Path(what[0]))
        return what[0], list(files), ((setting, map(read_sound, paths)) for setting, paths in files.items())
    name, control = (*what, textures.controls_of(what[0])[0])[:2]
    series = protocol.texture_series(name, control, fixed, settings, instances, seed)
    return f"{name} {control}", np.linspace(0, 1, settings).tolist(), series


def on_sounds(
    title: str, settings: list[float], series: Series, metrics: Metrics, ranks: Path | None, plot: Path | None
) -> list[list[Row]]:
    ranked = read_ranks(ranks, settings) if ranks else None
    curves = protocol.sensitivity(series, metrics, status)
    status()
    if plot:
        from pinna.report.curves import draw_curves

        draw_curves(plot, curves.rows(), metrics.names, f"{title}: distance from setting {settings[0]:g}")
    return [[{"id": title, **row} for row in rows] for rows in (curves.correlations(ranked), curves.rows())]


def ear_trials(
    what: list[str], inputs: Source, base: Path | None, reach: float | None, settings: int, ears: int
) -> list["Trial"]:
    from pinna.sound.audibility import prediction_trials, sweep, undeformed

    if what[0] not in NAMES:
        return prediction_trials([join(list(inputs.read(Path(name)))) for name in what], ears, inputs.rig)
    if len(what) > 1:
        raise typer.BadParameter("give one ear parameter")
    if not base:
        return [sweep(what[0], reach, settings, undeformed(inputs.rig))]
    anchor = only_ear(inputs.read(base), "--base", "give one, as `pinna fit --side` makes it").require(Ears)
    matching_rig(anchor.rig, anchor.source, inputs.rig)
    return [sweep(what[0], reach, settings, anchor)]


def on_ears(trials: list["Trial"], experiment: "Experiment", ranks: Path | None, plot: Path | None) -> list[list[Row]]:
    from pinna.sound.audibility import averaged, figures_of

    settings = [float(labels["setting"]) for labels, _ in trials[0].others if "setting" in labels]
    if ranks and not settings:
        raise typer.BadParameter("predictions have no settings to rank", param_hint="--ranks")
    ranked = read_ranks(ranks, [0, *settings]) if ranks else None
    if experiment.folder:
        experiment.folder.mkdir(exist_ok=True)
    rows = [row for trial in trials for row in experiment.rows(trial)]
    means, names = averaged(rows), figures_of(rows[0])
    swept = [row for row in rows if "setting" in row]
    if plot:
        from pinna.report.curves import draw_curves

        draw_curves(plot, swept or means[1:], names, str((rows if swept else means)[0]["id"]), means[0])
    if not swept:
        return [means, rows] if len(trials) > 1 else [rows]
    correlations = [{"id": rows[0]["id"], **protocol.correlation(name, swept, ranked)} for name in names]
    return [correlations, [{name: row.get(name, np.nan) for name in swept[0]} for row in rows]]
