import numpy as np
import pytest

from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import ignore
from fcm_cli.core.rules.table.training_rows import training_rows
from tests.helpers import dataset


def test_a_target_that_varies_only_in_rows_without_inputs_is_constant():
    rows = np.c_[np.r_[np.arange(40.0), [np.nan] * 20], np.repeat([0.5, 1.5], [40, 20])]
    with pytest.raises(FcmError, match="The target 'x2' is constant"):
        training_rows(dataset(rows), 1, "drop", None, ignore)
