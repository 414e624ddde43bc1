"""A setting is recommended only if it is certainly steadier, and within every stated limit."""

import numpy as np
import pytest
from typer.testing import CliRunner

from stable_nms_plugin import Detections, InputError, compare, score, tune
from stable_nms_plugin.cli import app
from stable_nms_plugin.measures import Truth
from stable_nms_plugin.report.tables import tables
from tests.support import command, find_square, scene

IMAGES = [scene(step) for step in range(14)]
STEPS = np.arange(60)[:, None, None]
WALKERS = np.array([[100.0 * n, 50, 100 * n + 40, 150] for n in range(8)])
PATHS = WALKERS + STEPS * [3, 0, 3, 0]
TRUTH = [Truth.of(boxes) for boxes in PATHS]
NOISE = np.random.default_rng(0).normal(0, 2, PATHS.shape)


def found(paths):
    return [Detections(boxes, np.full(len(boxes), 0.9)) for boxes in paths]


def test_a_certain_gain_that_costs_nothing_is_a_switch():
    results = compare(find_square, IMAGES)
    assert (results.best, results.verdict.headline) == ("stable", "Switch to stable.")
    costs = dict(results.verdict.costs)
    assert {"Recall at confidence 0.3", "Lag in frames", "Milliseconds a frame"} <= costs.keys()


def test_steadiness_bought_with_accuracy_is_not_recommended():
    def faint_in_half(image):
        boxes, scores = find_square(image)
        return boxes, scores * (0.6 if image[:20, 100:140].sum() > 0 else 1)

    images = [(image * (image > 200) if n % 2 else image, t) for n, (image, t) in enumerate(IMAGES)]
    results = compare(faint_in_half, images, nms="greedy,stable:score_threshold=0.7")
    assert results.runs[1].SE < results.runs[0].SE
    assert (results.best, results.snippet, results.verdict.decision) == (None, None, "keep")
    assert "because AP falls from" in str(results.verdict)


@pytest.mark.parametrize(("truth", "reason"), [(TRUTH, "recall falls"), (None, "drops 75%")])
def test_a_file_with_most_of_its_tracks_deleted_does_not_win(truth, reason):
    results = score({"raw": found(PATHS + NOISE), "few": found(PATHS[:, :2])}, truth)
    assert results.best is None and reason in str(results.verdict)


@pytest.mark.parametrize(("late", "best"), [(2, "new"), (6, None)])
def test_a_little_recall_may_be_lost_if_ap_rises(late, best):
    shown = [Detections.none()] * late + found(PATHS + NOISE / 4)[late:]
    results = score({"raw": found(PATHS + NOISE), "new": shown}, TRUTH)
    assert results["new"].AP > results["raw"].AP and results.best == best


def test_steadiness_bought_with_lag_does_not_win():
    runs = {"raw": PATHS + NOISE, "late": PATHS - [9, 0, 9, 0], "good": PATHS + NOISE / 2}
    results = score({name: found(paths) for name, paths in runs.items()})
    assert results["late"].lag == pytest.approx(3, abs=0.2) and results.best == "good"
    assert "late is not recommended, because its boxes lag by" in str(results.verdict)


def test_a_gain_that_may_be_chance_is_neither_a_switch_nor_green():
    lucky = NOISE * np.array([0.3, 1.5, 0.4, 1.3, 0.6, 1.4, 0.7, 1.0])[:, None]
    results = score({"raw": found(PATHS + NOISE / 9), "new": found(PATHS + lucky / 9)}, TRUTH)
    assert results["new"].SE < 0.95 * results["raw"].SE
    assert (results.best, results.verdict.decision) == (None, "not enough data")
    assert "may be chance" in str(results.verdict)
    assert not [
        cell for row in tables(results.record)[0].rows for cell in row if cell.tone == "better"
    ]


def test_many_settings_on_a_few_images_give_no_winner_and_a_short_table(tmp_path):
    settings = ["greedy", *(f"average:iou_threshold=0.{n}" for n in range(40, 52))]
    assert compare(find_square, IMAGES[:5], nms=settings, out=tmp_path).best is None
    printed = command("report", tmp_path)
    assert printed.startswith("Not enough data") and len(printed.splitlines()) < 45
    assert sum(line.strip().startswith("average:") for line in printed.splitlines()) == 5


def test_tune_gives_no_snippet_for_a_setting_that_is_worse_on_the_other_half():
    choosing = np.random.default_rng(0).permutation(24)[:12]
    images = [scene(step) for step in range(24)]
    for step in set(range(24)) - set(choosing):
        images[step][0][..., 2] = 0

    def exact_leader_in_the_other_half(image):
        boxes, scores = find_square(image)
        if not image[..., 2].any():
            rows, columns = np.nonzero(image[..., 0] > 200)
            boxes[scores.argmax()] = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        return boxes, scores

    results = tune(exact_leader_in_the_other_half, images)
    assert results.runs[1].SE > results.runs[0].SE
    assert (results.verdict.decision, results.snippet) == ("keep", None)


def test_on_a_video_the_stabiliser_wins_and_its_snippet_runs(tmp_path, monkeypatch, capsys):
    pytest.importorskip("av")
    from stable_nms_plugin.io.media.video import write_video

    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "it's.mp4", [scene(step)[0] for step in range(80)], 25)
    results = compare(find_square, "it's.mp4", out="out")
    assert results.best.startswith("stable+video:delay=") and abs(results[results.best].lag) < 0.2
    assert capsys.readouterr().out == ""
    exec(results.snippet, {"find_square": find_square})
    assert capsys.readouterr().out.count("[[") == 80


def test_added_boxes_without_labels_bring_a_warning():
    with_false = np.concatenate([PATHS + NOISE, WALKERS + STEPS * 0 + 500], 1)
    results = score({"raw": found(PATHS + NOISE), "more": found(with_false)})
    assert "100% more boxes" in results.warnings[0]


def test_the_report_leads_with_the_confident_boxes():
    frames = [Detections(boxes, [0.9] * 4 + [0.05] * 4) for boxes in PATHS]
    results = score(frames, TRUTH)
    assert results.runs[0].recall == 1
    assert dict(results.verdict.costs)["Recall at confidence 0.3"] == "50.0"


@pytest.mark.parametrize(
    ("require", "status"), [("flicker<0.1, boxes>=4", 0), ("boxes>4", 3), ("SE<9", 3)]
)
def test_a_missed_or_undefined_requirement_fails_after_the_report(tmp_path, require, status):
    (tmp_path / "a.txt").write_text("".join(f"{n},-1,10,10,20,20,0.9\n" for n in range(1, 5)))
    words = ["score", "--detections", tmp_path / "a.txt", "--out", tmp_path, "--require", require]
    done = CliRunner().invoke(app, list(map(str, words)))
    assert (done.exit_code, "is not met" in done.output) == (status, bool(status))
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("require", "message"),
    [
        ("mAP>0.2", "no figure called mAP"),
        ("AP>25", "write 0.25"),
        ("SE=1", "such as"),
        ("", "such as"),
    ],
)
def test_a_wrong_requirement_is_refused_before_the_run(require, message):
    with pytest.raises(InputError, match=message):
        compare(lambda image: 1 / 0, IMAGES, require=require)
