"""What `train` and `extend` return."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lookdown.formats.names import class_key
from lookdown.model.file import Model
from lookdown.training.history import Mark

if TYPE_CHECKING:
    from lookdown.evaluation import Scores


@dataclass(frozen=True, eq=False)
class Trained(Model):
    """A model, with what was measured while making it."""

    scores: "Scores | None" = field(default=None, repr=False)
    """On the validation data, if there was any."""
    held_out: dict[str, float] | None = None
    """The new classes' AP50 on held-out training images, three quarters of the way through."""
    before: "Scores | None" = field(default=None, repr=False)
    """Those of the model that was extended, if the validation data has any of its classes."""
    history: tuple[Mark, ...] = field(default=(), repr=False)
    """The losses and the learning rate along the run; empty if a finished run was only reloaded."""

    @property
    def finds_nothing(self) -> bool:
        """Whether the new classes were scored, and none has an AP50 of even 5."""
        own = set(map(class_key, self.spec.branches[-1].classes))
        scored = [(name, result.ap50) for name, result in self.scores.classes.items()] if self.scores else []
        figures = [ap for name, ap in (*scored, *(self.held_out or {}).items()) if class_key(name) in own]
        return max(figures, default=100) < 5

    def __str__(self) -> str:
        branch = self.spec.branches[-1]
        lines = [f"{self.path}: {', '.join(branch.classes)}; default score threshold {branch.threshold:.2f}"]
        if self.scores:
            lines.append(str(self.scores))
        scored = set(map(class_key, self.scores.classes if self.scores else ()))
        if rough := [f"{n} {ap:.0f}" for n, ap in (self.held_out or {}).items() if class_key(n) not in scored]:
            lines.append(f"Rough AP50, on a few held-out images before the end of training: {', '.join(rough)}")
        if self.before and self.scores:
            lines.append("AP50 of the old classes, before and after:")
            for name, old in self.before.classes.items():
                if old.known:
                    lines.append(f"  {name:24}{old.ap50:6.2f} -> {self.scores.classes[name].ap50:6.2f}")
        return "\n".join(lines)
