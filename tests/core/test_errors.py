import ast
import re

from fcm_cli.core.errors import FcmError, as_flag
from tests.helpers import ROOT


def test_each_front_end_spells_the_settings_and_leaves_users_text_alone():
    error = FcmError("Column '`k`' has gaps.", "Pass `missing=drop`, `max_iter=5` or a lower `k`.")
    assert str(error) == "Column '`k`' has gaps. Pass missing='drop', max_iter=5 or a lower k."
    assert error.message.worded(as_flag) == (
        "Column '`k`' has gaps. Pass --missing drop, --max-iter 5 or a lower -k."
    )


def outside_declarations(source):
    """An option's declaration has its flags and its help, which only the command line shows."""
    for node in ast.walk(tree := ast.parse(source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "option":
            node.args, node.keywords = [], []
    return ast.unparse(tree)


def test_only_the_command_line_names_flags():
    sources = [*ROOT.glob("fcm_cli/core/**/*.py"), *ROOT.glob("fcm_cli/io/**/*.py")]
    assert len(sources) > 50
    texts = {path: outside_declarations(path.read_text("utf-8")) for path in sources}
    assert [path for path, text in texts.items() if re.search(r"[ \"']--[a-z]", text)] == []
