"""`lookdown demo`."""

from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from lookdown.commands.detect import detect
from lookdown.commands.extend import extend
from lookdown.commands.train import train
from lookdown.errors import LookdownError
from lookdown.files import check_output
from lookdown.messages import say

if TYPE_CHECKING:
    from lookdown.evaluation import Scores

SCENES = 3
BASE_SHARE = 0.68
"""Of the training time. The first model also trains the backbone, and pays for the first imports."""


@dataclass(frozen=True)
class Demo:
    """Scores on the scene that was not trained on, before and after extending, and where the files are."""

    folder: Path
    before: "Scores"
    after: "Scores"

    def __str__(self) -> str:
        lines = ["AP50 on a synthetic scene that the model has not seen:", f"  {'class':14}  trained  extended"]
        for name, after in self.after.classes.items():
            before = self.before.classes[name]
            lines.append(f"  {name:14}{f'{before.ap50:.1f}' if before.known else '-':>9}{after.ap50:10.1f}")
        files = {"Model": "model.safetensors", "Objects": "objects.geojson", "Picture": "picture.jpg"}
        return "\n".join([*lines, *(f"{what + ':':9}{self.folder / name}" for what, name in files.items())])


def demo(*, out: str | Path | None = None, minutes: float = 2.2, overwrite: bool = False) -> Demo:
    """Draw synthetic scenes, train on three classes, add two more, and detect in a scene that was not trained on.

    Parameters
    ----------
    out
        The folder for the scenes, the models and the results. By default a new one, lookdown-demo.
    minutes
        The time for training and extending together.
    overwrite
        Replace an earlier demo in that folder.
    """
    from lookdown.synthetic import CLASSES, NEW_CLASSES, OLD_CLASSES, draw_scene, write_scene

    if not minutes > 0:
        raise LookdownError(f"--minutes is {minutes}. Give a number above zero.")
    names = chain(["lookdown-demo"], (f"lookdown-demo-{number}" for number in count(2)))
    folder = Path(out or next(name for name in names if not Path(name).exists()))
    base, model = folder / "base.safetensors", folder / "model.safetensors"
    check_output(folder, overwrite=True, folder=True)
    for path in (base, model, folder / "objects.geojson", folder / "picture.jpg"):
        check_output(path, overwrite=overwrite)

    say("1/4 Drawing synthetic scenes. They show no real place, and real imagery is harder.")
    scenes = folder / "synthetic"
    for seed in range(SCENES):
        write_scene(draw_scene(1 + seed), scenes / "old", f"old-{seed}", OLD_CLASSES)
        write_scene(draw_scene(1 + SCENES + seed), scenes / "new", f"new-{seed}", NEW_CLASSES)
    scene = write_scene(draw_scene(0), scenes / "unseen", "scene", CLASSES)
    say(f"2/4 Training on {', '.join(OLD_CLASSES)}.")
    train(scenes / "old", base, minutes=BASE_SHARE * minutes, overwrite=True)
    say(f"3/4 Adding {', '.join(NEW_CLASSES)}, from other scenes in which only those are labelled.")
    rest = (1 - BASE_SHARE) * minutes
    extended = extend(base, scenes / "new", model, val=scenes / "unseen", minutes=rest, overwrite=True)
    say("4/4 Detecting.")
    for name in ("objects.geojson", "picture.jpg"):
        detect(extended, scene, out=folder / name, overwrite=True)
    assert extended.before is not None
    assert extended.scores is not None
    return Demo(folder, extended.before, extended.scores)
