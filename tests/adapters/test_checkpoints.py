import pickle
from collections import deque
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from stable_nms_plugin.adapters.checkpoints import load_weights, read_checkpoint
from stable_nms_plugin.adapters.versions import check_host
from stable_nms_plugin.core.errors import InputError


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["new.pth", "old.pth", "zoo.pkl"])
def test_weights_load_and_code_does_not_run(tmp_path, name):
    source, target, path = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2), tmp_path / name
    content = {"model": source.state_dict(), "log": Touches(tmp_path / "ran"), "step": np.int64(3)}
    if name == "zoo.pkl":
        content["model"] = {key: value.numpy() for key, value in content["model"].items()}
        path.write_bytes(pickle.dumps(content, 2))
    else:
        torch.save(content, path, _use_new_zipfile_serialization=name == "new.pth")
    load_weights(target, read_checkpoint(path), path)
    assert torch.equal(target.weight, source.weight) and not (tmp_path / "ran").exists()


def network(layers=1):
    convolutions = [nn.Conv2d(2, 2, 1) for _ in range(layers)]
    return nn.Sequential(nn.BatchNorm2d(2), *convolutions)


def prefixed(prefix, state):
    return {prefix + name: value for name, value in state.items()}


def load(content, path):
    torch.save(content, path)
    model = network()
    load_weights(model, read_checkpoint(path), path)
    return model


@pytest.mark.parametrize(
    "saved",
    [
        lambda state: {"model_state_dict": state, "losses": deque([1.0])},
        lambda state: {"state_dict": prefixed("model.", state) | {"loss.weight": torch.ones(2)}},
        lambda state: {"model": prefixed("module._orig_mod.", state)},
        lambda state: {"net": state, "optimizer": {"state": {0: {"step": torch.ones(1)}}}},
        lambda state: {"state_dict": state, "ema_state_dict": network().state_dict()},
        lambda state: state | {"ema_0_weight": torch.ones(2), "pixel_mean": torch.ones(3)},
    ],
    ids=["tutorial", "lightning", "compiled", "own key", "mmengine", "older hosts"],
)
def test_checkpoints_as_training_scripts_save_them(tmp_path, saved):
    state = network().state_dict()
    torch.testing.assert_close(load(saved(state), tmp_path / "a.pth").state_dict(), state)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (network(0).state_dict(), "lacks 2"),
        (dict(network().named_parameters()), "lacks 2 .* such as 0.running_mean"),
        (network(2).state_dict(), "no place for 2 of its tensors, such as 2.weight"),
        (network().state_dict() | {"1.bias": torch.ones(3)}, "size mismatch"),
        ({"student": network().state_dict(), "teacher": network().state_dict()}, "more than once"),
        (network(), "no state dict"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=f"(?s)a.pth .*{message}"):
        load(content, tmp_path / "a.pth")


def test_an_unsupported_host_version_is_named():
    check_host("torchvision", "0.16.0a0+b88453f")
    with pytest.raises(ImportError, match=r"supports mmdet>=3.0,<4, but 2.28.2"):
        check_host("mmdet", "2.28.2")
