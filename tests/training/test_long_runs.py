"""Interruptions, failures and several processes."""

import os
import signal
import subprocess
import sys
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support.shapes import TINY, TINY_FLAGS, write_bars

import lookdown
from lookdown.formats.read import read_dataset
from lookdown.model.device import pick_device
from lookdown.training import loop
from lookdown.training.checkpoint import Progress
from lookdown.training.crops import Crops
from lookdown.training.presets import PRESETS, on_this_device
from lookdown.training.recipe import Cropping
from lookdown.training.revisits import Place
from lookdown.training.sources import Source


def train(data, out, *settings, **options):
    return lookdown.train(data, out, weights="random", set=[*TINY, *settings], **{"epochs": 2} | options)


def at_step(monkeypatch, step, action):
    plain = loop.Trainer._step

    def watched(trainer, *given):
        if trainer.progress.step == step:
            action()
        return plain(trainer, *given)

    monkeypatch.setattr(loop.Trainer, "_step", watched)


@pytest.fixture(scope="module")
def unbroken(bars, tmp_path_factory):
    return train(bars, tmp_path_factory.mktemp("unbroken") / "m.safetensors")


@pytest.mark.parametrize("share", [0.3, 0.9])
def test_ctrl_c_and_resume_end_in_the_same_file(bars, unbroken, tmp_path, monkeypatch, share):
    out = tmp_path / "m.safetensors"
    with monkeypatch.context() as patch:
        step = int(share * unbroken.spec.branches[0].recipe["steps"])
        at_step(patch, step, lambda: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            train(bars, out)
    assert not out.exists()
    with pytest.raises(lookdown.LookdownError, match="unfinished run"):
        train(bars, out)
    with pytest.raises(lookdown.LookdownError, match="other data or options"):
        train(bars, out, resume=True, seed=1)
    at_step(monkeypatch, step, lambda: pytest.fail("a finished step was taken again"))
    train(bars, out, resume=True)
    assert lookdown.load_model(out).spec.branches[0].recipe == unbroken.spec.branches[0].recipe
    if pick_device().type == "cpu":  # a GPU adds in any order
        assert out.read_bytes() == unbroken.path.read_bytes()
    assert set(tmp_path.iterdir()) == {out, tmp_path / "m.curves.svg"}


def test_resume_never_replaces_a_finished_model(bars, unbroken):
    assert train(bars, unbroken.path, resume=True).digest == unbroken.digest
    with pytest.raises(lookdown.LookdownError, match="another run"):
        train(bars, unbroken.path, resume=True, epochs=3)


def test_a_diverging_run_names_the_rate(bars, tmp_path):
    with pytest.raises(lookdown.LookdownError, match="learning rate"):
        train(bars, tmp_path / "m.safetensors", "schedule.rate=1e30")
    assert not list(tmp_path.iterdir())


def test_a_run_that_learns_nothing_says_so(bars, tmp_path, capsys):
    train(bars, tmp_path / "m.safetensors", "schedule.rate=1e-30", epochs=1)
    assert "too few" in capsys.readouterr().err


def test_two_processes_agree_though_a_batch_is_empty(tmp_path):
    data = write_bars(tmp_path / "data", images=4)
    script = tmp_path / "rank.py"
    script.write_text(
        "import os, sys, dataclasses, numpy as np\n"
        "from lookdown.cli import main\n"
        "from lookdown.model.targets import Targets\n"
        "from lookdown.training import loop\n"
        "plain, rank = loop.Trainer._step, os.environ['RANK']\n"
        "def step(trainer, batch, factor):\n"
        "    if rank == '1' and trainer.progress.step % 2:\n"
        "        t = batch.targets\n"
        "        batch = dataclasses.replace(batch, targets=Targets(t.boxes[:0], t.image[:0], t.peaks[:0], t.ignore))\n"
        "    loss = plain(trainer, batch, factor)\n"
        "    np.save(f'{rank}.npy', np.concatenate([w.detach().numpy().ravel() for w in trainer.weights]))\n"
        "    return loss\n"
        "loop.Trainer._step = step\n"
        "main(sys.argv[1:])\n"
    )
    launch = ["--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", *launch, script, "train", data, "--out", "m.safetensors"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [*command, "--epochs", "3", *TINY_FLAGS],
        cwd=tmp_path,
        env=os.environ | loopback,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("default score threshold") == 1
    first, second = (np.load(tmp_path / f"{rank}.npy") for rank in "01")
    assert np.isfinite(first).all()
    assert np.array_equal(first, second)
    assert lookdown.load_model(tmp_path / "m.safetensors").classes == ("green", "red")


def test_a_gpus_loader_processes_make_the_same_batches_and_revisit_alarms(bars):
    found = [Source.of(image, (192, 192), 1, ("red", "green", "blue"), None) for image in read_dataset(bars).images]
    crops, place = Crops(found, 2, Cropping(size=192, background=1), 0), Place(found[3].path, 90, 90, 1, 20, 0.5)

    def first_two(device):
        trainer = SimpleNamespace(device=torch.device(device), progress=Progress("", step=7, revisits=[place]))
        return list(islice(loop.Trainer._batches(trainer, crops), 2))

    loaded = first_two("cuda")
    assert loaded[0].cells[0].path == place.path
    assert all(np.array_equal(a.pixels, b.pixels) for a, b in zip(loaded, first_two("cpu"), strict=True))


def test_only_timed_runs_of_the_default_take_larger_batches_on_cuda(monkeypatch):
    monkeypatch.setattr("lookdown.training.presets.pick_device", lambda: torch.device("cuda"))
    cases = [("default", True), ("default", False), ("gfl-r50", True)]
    assert [on_this_device(PRESETS[name], timed).crops.batch for name, timed in cases] == [8, 2, 2]
