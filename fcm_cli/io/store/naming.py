"""Giving a run's clusters names."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import FcmError
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_NAME_CHARS
from fcm_cli.io.results.centers import centers_csv
from fcm_cli.io.store.json_file import to_json
from fcm_cli.io.store.model_file import parse_model
from fcm_cli.io.store.run_folder import CENTERS, MODEL, SUMMARY, whole_run
from fcm_cli.io.store.staging import durable, move_into_place, signals_deferred, stage_in, writing

FORMULA_STARTS = "=+-@"


def name_clusters(folder: Path, given: Mapping[int, str]) -> Model:
    """An empty name takes one away. All else in the files stays, whatever their version."""
    with whole_run(folder, to_write=bool(given)), writing(folder):
        stored = (folder / MODEL).read_bytes()
        model = parse_model(str(folder / MODEL), stored)
        model = replace(model, names=_merged(model, given))
        if not given:
            return model
        names = {"names": model.names or None}
        files = {CENTERS: centers_csv(model.encoding.readable_names, model.centers, model.names)}
        if (folder / SUMMARY).exists():
            summary = Fields.parse(str(folder / SUMMARY), (folder / SUMMARY).read_bytes())
            files[SUMMARY] = to_json(summary.content | names)
        files[MODEL] = to_json(json.loads(stored) | names)  # last, as it is the one that counts
        with stage_in(folder) as stage:
            for name, content in files.items():
                with durable(stage / name) as file:
                    file.write(content)
            with signals_deferred():
                for name in files:
                    move_into_place(stage / name, folder / name)
    return model


def _merged(model: Model, given: Mapping[int, str]) -> tuple[str, ...]:
    names = list(model.names) or [""] * model.k
    for cluster, name in given.items():
        if not 0 <= cluster < model.k:
            raise FcmError(f"There is no cluster {cluster}: this run has 0 to {model.k - 1}.")
        if len(name) > MAX_NAME_CHARS or not name.isprintable():
            raise FcmError(f"A name is one line of at most {MAX_NAME_CHARS} printable characters.")
        if name.startswith(tuple(FORMULA_STARTS)):
            raise FcmError(f"'{name}' would be a formula in a spreadsheet. Start it with a word.")
        names[cluster] = name
    for cluster, name in enumerate(names):
        if name and names.index(name) < cluster:
            raise FcmError(f"Clusters {names.index(name)} and {cluster} cannot both be '{name}'.")
    return tuple(names) if any(names) else ()
