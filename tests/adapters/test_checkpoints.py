import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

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


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"bias": torch.ones(2)}, "lacks 1"),
        ({"bias": torch.ones(3)}, "does not fit"),
        (torch.nn.Linear(2, 2), "no state dict"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path, content, message):
    torch.save(content, tmp_path / "a.pth")
    with pytest.raises(InputError, match=f"a.pth: .*{message}"):
        load_weights(torch.nn.Linear(2, 2), read_checkpoint(tmp_path / "a.pth"), tmp_path / "a.pth")


def test_an_unsupported_host_version_is_named():
    check_host("torchvision", "0.16.0a0+b88453f")
    with pytest.raises(ImportError, match=r"supports mmdet>=3.0,<4, but 2.28.2"):
        check_host("mmdet", "2.28.2")
