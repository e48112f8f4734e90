"""The steps of a preparation, one to a file. Each chooses, applies, announces and stores itself.

Codes and wild rows are cleaned away first, then the steps below encode the features, and last the
encoded columns are scaled.
"""

from fcm_cli.core.prepare.steps.categories import Category
from fcm_cli.core.prepare.steps.cycles import Cycle
from fcm_cli.core.prepare.steps.places import Place
from fcm_cli.core.prepare.steps.ranks import Rank
from fcm_cli.core.prepare.steps.row_scale import RowScale
from fcm_cli.core.prepare.steps.step import Step
from fcm_cli.core.prepare.steps.transforms import Transform

# In the order in which they choose. Each sees the columns that those before it have left.
ENCODING_STEPS: tuple[type[Step], ...] = (Cycle, Place, Category, Rank, Transform, RowScale)
