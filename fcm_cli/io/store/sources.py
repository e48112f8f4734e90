"""Clusters that the user names: a run folder, a model, or a bare table of centers."""

from pathlib import Path

from fcm_cli.core.clustering.centers import Centers
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import FcmError
from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.results.centers import read_centers
from fcm_cli.io.store.model_file import parse_model
from fcm_cli.io.store.run_folder import MODEL, load_model
from fcm_cli.io.tables.formats.streams import STDIN, display_name, open_data
from fcm_cli.io.tables.open import table_from

JSON_PEEK = 64


def read_clusters(source: str) -> Model | Centers:
    path, name = Path(source), display_name(source)
    if source != STDIN and (path.is_dir() or path.name == MODEL):
        return load_model(path)
    with open_data(source, reread=True) as (stream, kind):
        start = stream.read(JSON_PEEK).lstrip(b"\xef\xbb\xbf \t\r\n")
        stream.seek(0)
        if path.suffix.lower() == ".json" or start.startswith(b"{"):
            return parse_model(name, stream.read())
        if not start:
            raise FcmError(f"{name} is empty, where a model or centers were expected.")
        try:
            return Centers(*read_centers(table_from(name, stream, kind, ReadSettings())))
        except FcmError as error:
            if not error.message.settings:
                raise
            # Its advice names settings, and those apply to the data alone.
            advice = "Save the centers as plain UTF-8 CSV, under a header."
            raise FcmError(error.message.problem, advice) from error
