"""Which task a batch asks for. To add one, add its batch type here."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pfnkit.plugin import Loss, Network
from pfnkit.tasks.classification.network import ClassificationConfig, LabelLoss
from pfnkit.tasks.classification.validation import ClassificationValidation
from pfnkit.tasks.panel import PanelValidation
from pfnkit.tasks.parameters.network import ParameterConfig, PosteriorLoss
from pfnkit.tasks.parameters.validation import ParameterValidation
from pfnkit.tasks.regression.network import PredictiveLoss, RegressionConfig
from pfnkit.tasks.regression.validation import RegressionValidation
from pfnkit.tasks.selection.loss import SelectionLoss
from pfnkit.tasks.selection.network import SelectionConfig
from pfnkit.tasks.selection.validation import SelectionValidation


class Task(NamedTuple):
    networks: Mapping[str, type[Network]]
    loss: type[Loss]
    validation: type[PanelValidation]  # whose `kind` is the batch type


REGRESSION = Task({"cell_transformer": RegressionConfig}, PredictiveLoss, RegressionValidation)
TASKS = (
    REGRESSION,
    Task({"cell_transformer": ClassificationConfig}, LabelLoss, ClassificationValidation),
    Task({"row_transformer": ParameterConfig}, PosteriorLoss, ParameterValidation),
    Task({"pair": SelectionConfig}, SelectionLoss, SelectionValidation),
)


def task_of(batch: Any) -> Task | None:
    return next((task for task in TASKS if isinstance(batch, task.validation.kind)), None)
