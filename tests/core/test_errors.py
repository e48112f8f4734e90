import re

from fcm_cli.core.errors import FcmError, as_flag
from tests.helpers import ROOT


def test_each_front_end_spells_the_settings_and_leaves_users_text_alone():
    error = FcmError("Column '`k`' has gaps.", "Pass `missing=drop`, `max_iter=5` or a lower `k`.")
    assert str(error) == "Column '`k`' has gaps. Pass missing='drop', max_iter=5 or a lower k."
    assert error.message.worded(as_flag) == (
        "Column '`k`' has gaps. Pass --missing drop, --max-iter 5 or a lower -k."
    )


def test_only_the_command_line_names_flags():
    sources = [*ROOT.glob("fcm_cli/core/**/*.py"), *ROOT.glob("fcm_cli/io/**/*.py")]
    assert len(sources) > 50
    assert [path for path in sources if re.search(r"[ \"]--[a-z]", path.read_text())] == []
