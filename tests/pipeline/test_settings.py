import pytest

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.pipeline.settings import ROI_HEAD, RPN, Setting, grid, parse_settings

STAGES = [RPN.with_defaults(iou_threshold=0.7), ROI_HEAD]


@pytest.mark.parametrize(
    ("text", "methods"),
    [
        ("average", ["greedy", "average"]),
        ("stable", ["stable", "stable"]),
        ("soft/stable", ["soft", "stable"]),
    ],
)
def test_which_stage_a_method_is_for(text, methods):
    assert [choice.method for choice in Setting.parse(text).plan(STAGES)] == methods


def test_the_whole_syntax():
    setting = Setting.parse("soft/average:score=max:iou_threshold=6e-1+views=2+video:hold=3")
    rpn, roi = (stage.options(choice) for stage, choice in zip(STAGES, setting.plan(STAGES)))
    assert (rpn.iou_threshold, rpn.score_threshold, roi.iou_threshold, roi.score) == (
        0.7,
        0.01,
        0.6,
        "max",
    )
    assert (setting.views, setting.video) == (2, (("hold", 3),))
    assert setting.for_one_frame().name == "soft/average:score=max:iou_threshold=0.6+views=2"


def test_a_grid_starts_with_stock():
    names = [setting.name for setting in grid(STAGES)]
    assert (names[0], len(set(names))) == ("greedy/greedy", 16)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("averge", "one of greedy"),
        ("greedy,", "one of greedy"),
        ("greedy,greedy", "twice"),
        ("greedy/greedy/greedy", "has 2: rpn/roi_head"),
        ("average:iou=0.5", "one of iou_threshold"),
        ("average:max", "name=value"),
        ("average:iou_threshold=high", "can't be 'high'"),
        ("average:class_agnostic=no", "can't be 'no'"),
        ("average:sigma=1", "can't take effect"),
        ("soft:iou_threshold=0.3", "decay=linear"),
        ("stable+views=99", "views=2 to 8"),
        ("stable+video+video", "each once"),
    ],
)
def test_bad_settings(text, message):
    with pytest.raises(InputError, match=message):
        [setting.plan(STAGES) for setting in parse_settings(text)]
