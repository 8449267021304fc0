"""Make the starter model, and its card.

    python models/make_starter.py NWPU FIRST_MODEL --dota DOTA --dior DIOR --work DIR [--minutes 16]

NWPU has `train/` and `val/`. FIRST_MODEL is `lookdown train NWPU/train --minutes 10`, whose training this continues.
DOTA and DIOR are labelled images that are only scored. A finished run in DIR is not trained again.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import lookdown
from lookdown.evaluation import predict_dataset, score
from lookdown.formats.classes import keep_classes
from lookdown.formats.read import read_dataset
from lookdown.model.file import Model, save_model

OUT = Path(__file__).with_name("starter.safetensors")
SETTINGS = ["crops.zoom=1.8", "crops.colour=0.4", "crops.context=24,192", "schedule.rate=0.003", "schedule.hold=0.1"]
OUR_NAMES = {"plane": "airplane", "small-vehicle": "vehicle", "storagetank": "storage-tank"}
OUR_NAMES |= {"tenniscourt": "tennis-court", "groundtrackfield": "ground-track-field"}
OUR_NAMES |= {"baseballfield": "baseball-diamond", "basketballcourt": "basketball-court"}
CARD = {
    "Data": "The training images of NWPU VHR-10 (Cheng, Han et al.), with oriented boxes computed from the masks of "
    "Su, Wei et al. (MIT). The backbone began as timm's MobileNetV4-small, trained on ImageNet.",
    "Terms": "For research only, as NWPU VHR-10 is. lookdown's own licence does not cover this model.",
    "Resolutions": "Colour imagery of about 0.5 to 2 m per pixel; for vehicles about 0.1 m, and it learnt those from "
    "colour-infrared images only. The images had no georeference, so it cannot resample by itself: elsewhere, give "
    "--scale so that airplanes come out about 60 model pixels long, or cars about 40.",
}


def elsewhere(model: Model, path: Path) -> str:
    """AP50 on the classes that another data set shares with the model, at the model's scale and at twice that."""
    data = read_dataset(path)
    data = replace(data, classes=tuple(OUR_NAMES.get(name, name) for name in data.classes))
    data = keep_classes(data, [name for name in data.classes if name in model.classes], path)
    scales = model.spec.scale, 2 * model.spec.scale
    plain, doubled = (score(data, predict_dataset(model, data, scale=s), model.classes).classes for s in scales)
    figures = (f"{name} {own.ap50:.0f} / {doubled[name].ap50:.0f} ({own.objects})" for name, own in plain.items())
    return f"AP50 on {len(data.images)} images, as is / with --scale {scales[1]:g} (objects): {', '.join(figures)}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("nwpu", "first"):
        parser.add_argument(name, type=Path)
    for name in ("--dota", "--dior", "--work"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=16)
    args = parser.parse_args()
    first, path = lookdown.load_model(args.first), args.work / OUT.name
    if not path.exists():
        lookdown.train(args.nwpu / "train", path, from_=first, set=SETTINGS, minutes=args.minutes, seed=1, resume=True)
    model = save_model(lookdown.load_model(path), args.work / "half.safetensors", half=True)

    scores = lookdown.evaluate(model, args.nwpu / "val")
    steps = [each.spec.branches[0].recipe["steps"] for each in (first, model)]
    card = CARD | {
        "Recipe": f"{steps[0]} steps of the default recipe, then {steps[1]} with {' '.join(SETTINGS)}.",
        "Scores": f"{scores.map50:.1f} mAP50 and {scores.map75:.1f} mAP75 on NWPU's validation images, one seed. "
        f"AP50: {', '.join(f'{name} {own.ap50:.0f}' for name, own in scores.classes.items())}.",
        "Scores on DOTA": elsewhere(model, args.dota),
        "Scores on DIOR": elsewhere(model, args.dior),
    }
    save_model(Model(replace(model.spec, card=card), model.weights), OUT, half=True)
    print("\n".join(f"- **{heading}.** {text}" for heading, text in card.items()))


if __name__ == "__main__":
    main()
