"""The starter model, which is also the file of format 2 that every later release must read."""

from pathlib import Path

import lookdown
from lookdown.cli import main
from lookdown.model.network import Network

STARTER = Path(__file__).parents[2] / "models/starter.safetensors"


def test_it_is_small_and_opens_whole():
    model = lookdown.load_model(STARTER)
    assert STARTER.stat().st_size <= 8e6
    assert {"airplane", "ship", "storage-tank", "tennis-court", "bridge", "vehicle"} <= set(model.classes)
    assert Network.from_model(model).spec == model.spec


def test_inspect_and_the_manual_show_its_card(capsys):
    main(["inspect", str(STARTER)])
    pages = capsys.readouterr().out, STARTER.with_name("README.md").read_text("utf-8")
    card = lookdown.load_model(STARTER).spec.card
    assert "research only" in card["Terms"]
    for page in pages:
        assert all("".join(text.split()) in "".join(page.split()) for text in card.values())
