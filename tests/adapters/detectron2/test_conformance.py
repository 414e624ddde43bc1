"""A few families. tools/detectron2_conformance.py checks them all."""

import runpy

import pytest

pytest.importorskip("detectron2")

from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore")
TOOL = runpy.run_path(str(ROOT / "tools/detectron2_conformance.py"))
PAGE = TOOL["PAGE"].read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "name",
    [
        "COCO-Detection/fast_rcnn_R_50_FPN_1x.yaml",
        "COCO-PanopticSegmentation/panoptic_fpn_R_50_1x.yaml",
        "Misc/cascade_mask_rcnn_R_50_FPN_1x.yaml",
        "Misc/semantic_R_50_FPN_1x.yaml",
    ],
)
def test_a_family_does_what_the_table_says(name, tmp_path):
    assert "| `{}` | {} | {} |".format(name, *TOOL["check"](name, tmp_path)) in PAGE


def test_the_table_has_every_family_and_none_differs():
    assert all(f"`{name}`" in PAGE for name in TOOL["families"]())
    assert TOOL["DIFFERS"] not in PAGE
