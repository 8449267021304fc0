"""`lookdown extend`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from lookdown.commands.learning import LearningOptions, checked, with_curves
from lookdown.commands.models import ModelArgument
from lookdown.model.file import as_model
from lookdown.training.result import Trained


def extend(
    model: ModelArgument,
    data: str | Path,
    out: str | Path,
    *,
    method: str = "private",
    set: Sequence[str] = (),
    **options: Unpack[LearningOptions],
) -> Trained:
    """Add classes to a model, without its old data and without forgetting.

    Parameters
    ----------
    model
        The model to extend. It is left as it is.
    data
        Images labelled with the new classes. Objects of old classes need no labels.
    out
        The model file to write.
    method
        How to learn: private, which changes nothing that the old classes depend on; mds-dist, the dual-branch
        paper's distillation; or its baselines erd and finetune.
    set
        Changes to single values of the recipe, such as schedule.rate=0.002 or distil.k1=1. May be repeated.
    """
    base = as_model(model)
    run = checked(data, out, options, base.path)

    from lookdown.incremental.extension import extend_model
    from lookdown.training import ranks

    with ranks.joined():
        return with_curves(extend_model(base, run, method, [set] if isinstance(set, str) else set), run)
