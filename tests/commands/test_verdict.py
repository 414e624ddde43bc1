"""A setting is recommended only if it is certainly steadier, and within every stated limit."""

import numpy as np
import pytest
from typer.testing import CliRunner

from stable_nms_plugin import Detections, InputError, compare, score, tune
from stable_nms_plugin.cli import app
from stable_nms_plugin.measures import Frame, Truth, stability
from stable_nms_plugin.report.tables import leading_tables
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


@pytest.mark.parametrize(("truth", "reason"), [(TRUTH, "recall falls"), (None, "drops 75.0%")])
def test_a_file_with_most_of_its_tracks_deleted_does_not_win(truth, reason):
    results = score({"raw": found(PATHS + NOISE), "few": found(PATHS[:, :2])}, truth)
    assert results.best is None and reason in str(results.verdict)


@pytest.mark.parametrize(("late", "best"), [(0, "new"), (2, None)])
def test_a_loss_of_recall_is_not_excused_if_ap_rises(late, best):
    shown = [Detections.none()] * late + found(PATHS + NOISE / 4)[late:]
    results = score({"raw": found(PATHS + NOISE), "new": shown}, TRUTH)
    assert results["new"].AP > results["raw"].AP and results.best == best


@pytest.mark.parametrize("truth", [TRUTH, None])
def test_late_objects_are_not_paid_for_by_filled_gaps(truth):
    raw, shown = found(PATHS + NOISE), found(PATHS + NOISE / 4)
    raw[8::4] = [one[1:] for one in raw[8::4]]
    shown[:3] = [one[:6] for one in shown[:3]]
    results = score({"raw": raw, "new": shown}, truth)
    assert (results["new"].late if truth else results["new"].late_tracks) == 0.25
    assert results.best is None and "shows 25.0% of the objects late" in str(results.verdict)


def test_brief_boxes_may_go_and_are_told_from_lost_ones():
    false = STEPS * [50, 0, 50, 0] + WALKERS[:2] + [0, 200, 0, 200]
    false[1::2] += 200
    raw = found(np.concatenate([PATHS + NOISE, false + STEPS * [0, 300, 0, 300]], 1))
    results = score({"raw": raw, "clean": found(PATHS), "few": found(PATHS[:, 1:])})
    assert (results["clean"].brief, results["clean"].lost, results.best) == (0.2, 0, "clean")
    assert (results["few"].brief, results["few"].lost) == (0.2, 0.1)
    assert dict(results.verdict.costs)["Brief boxes dropped (often false)"] == "20.0%"


@pytest.mark.parametrize("labelled", [True, False])
def test_a_frozen_box_on_a_slow_object_does_not_win(labelled):
    slow = WALKERS + STEPS * [0.2, 0, 0.2, 0]
    runs = {"raw": found(slow + NOISE / 2), "frozen": found(WALKERS + 0 * STEPS)}
    results = score(runs, [Truth.of(boxes) for boxes in slow] if labelled else None)
    assert results["frozen"].jitter < 1e-9 and results.verdict.decision == "keep"


@pytest.mark.parametrize(("truth", "limit"), [(TRUTH, "precision"), (None, "added")])
def test_steady_false_boxes_do_not_win(truth, limit):
    boxes = np.concatenate([PATHS + NOISE / 2, WALKERS + STEPS * 0 + 500], 1)
    more = [Detections(one, [0.9] * 8 + [0.4] * 8) for one in boxes]
    results = score({"raw": found(PATHS + NOISE), "more": more}, truth)
    assert results.record["verdict"]["excluded"] == {"more": [limit]}


@pytest.mark.parametrize("labelled", [True, False])
def test_a_short_clip_of_two_people_is_decided_and_a_shorter_one_says_what_it_lacks(labelled):
    def verdict(frames):
        paths, noise = PATHS[:frames, :2], NOISE[:frames, :2]
        runs = {"raw": found(paths + noise), "new": found(paths + noise / 4)}
        return score(runs, [Truth.of(boxes) for boxes in paths] if labelled else None).verdict

    assert verdict(25).decision == "switch"
    assert "Measure at least 15 more frames." in verdict(10).next_steps


def test_one_image_in_a_long_sequence_is_decided_and_a_few_in_short_ones_are_not():
    assert compare(find_square, [IMAGES[0][0]], camera="smooth", frames=40).best == "stable"
    assert "at least 7 more images" in str(compare(find_square, IMAGES[:3]).verdict)


def test_jitter_is_the_same_figure_with_and_without_labels():
    wandering = found(PATHS + NOISE / 4 + 3 * np.sin(STEPS / 9))
    labelled, unlabelled = (score(wandering, truth).runs[0] for truth in (TRUTH, None))
    assert labelled.jitter_pixels == unlabelled.jitter_pixels == pytest.approx(0.5, rel=0.1)
    frames = [Frame(0, n, *pair) for n, pair in enumerate(zip(TRUTH, wandering))]
    assert stability(frames)["jitter_pixels"] == labelled.jitter_pixels


def test_shake_stray_and_the_keypoints_lag_are_reported():
    def with_points(boxes, paths):
        return [Detections(b, [0.9] * 8, keypoints=p[:, None, :2]) for b, p in zip(boxes, paths)]

    trailing = with_points(PATHS + NOISE / 2, PATHS - [6, 0, 6, 0])
    results = score({"raw": with_points(PATHS + NOISE, PATHS), "new": trailing}, TRUTH)
    raw, new = results.runs
    assert new.shake == pytest.approx(raw.shake / 2) and new.late == 0
    assert new.stray == pytest.approx(np.abs(NOISE[..., ::2]).max() / 2 / 40, rel=0.25)
    assert new.landmark_lag == pytest.approx(2) and "keypoints lag by 2.0" in str(results.verdict)


def test_labels_that_have_no_track_count_for_recall_but_not_for_stability():
    ids = [[0, 1, 2, 3, *(-1 - 4 * n - np.arange(4))] for n in range(60)]
    mixed = [Truth.of(boxes, ids=own) for boxes, own in zip(PATHS, ids)]
    tracked = [Truth.of(boxes[:4]) for boxes in PATHS]
    some, only = (score(found((PATHS + NOISE)[:, :6]), one).runs[0] for one in (mixed, tracked))
    assert (some.N, some.SE, some.recall) == (4, only.SE, 0.75)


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
    assert "more frames, with other objects in them, would" in results.verdict.next_steps[0]
    assert not [
        cell
        for row in leading_tables(results.record)[0].rows
        for cell in row
        if cell.tone == "better"
    ]


def test_labels_that_show_no_harm_do_not_undo_a_plain_fall_in_jitter():
    wander = np.sin(STEPS / 9) * np.array([[0.25], *[[0]] * 7])
    runs = {"raw": found(PATHS + NOISE / 64), "new": found(PATHS + NOISE / 128 + wander)}
    results = score(runs, TRUTH)
    assert results.record["runs"][1]["confident"]["change"]["SE"]["interval"][1] > 0
    assert results.best == "new" and "too few to be sure" in str(results.verdict)


def test_many_settings_on_a_few_images_give_no_winner_and_a_short_table(tmp_path):
    settings = ["greedy", *(f"average:iou_threshold=0.{n}" for n in range(40, 52))]
    assert compare(find_square, IMAGES[:5], nms=settings, out=tmp_path).best is None
    assert len(command("report", tmp_path).splitlines()) <= 12
    printed = command("report", tmp_path, "--verbose")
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


def test_the_verdict_the_figures_and_require_all_read_the_confident_boxes():
    frames = [Detections(boxes, [0.9] * 4 + [0.05] * 4) for boxes in PATHS]
    results = score(frames, TRUTH, require="recall>0.9")
    assert results.runs[0].recall == 0.5 and not results.passed
    assert dict(results.verdict.costs)["Recall at confidence 0.3"] == "50.0"
    assert score(frames, TRUTH, require="recall>0.9", confidence=0).passed


def test_tune_tries_the_stabiliser_on_the_halves_of_one_video():
    results = tune(find_square, [[scene(step) for step in range(60)]])
    trials = {trial["name"] for trial in results.record["tuning"]["trials"]}
    assert {"stable", "stable+video:strength=2", "stable+video:delay=4:hold=0"} <= trials
    assert results.record["frames"] == 30 and "+video" in results.best
    with pytest.raises(InputError, match="one video of 50 frames"):
        tune(find_square, [[scene(step) for step in range(20)]])


@pytest.mark.slow
def test_the_default_of_run_is_recommended_on_a_short_real_clip(data):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("av")
    model, video = data / "weights/yolov8n-seg.onnx", data / "video/TUD-Campus.mp4"
    assert compare(model, video).best == "stable+video:delay=4"


@pytest.mark.parametrize(
    ("require", "status"),
    [("flicker<0.1, boxes>=4", 0), ("boxes>4", 3), ("SE<9", 3), ("lost<1", 3)],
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


def test_a_figure_of_keypoints_can_be_required_under_both_of_its_names():
    frames = [
        one.with_values(keypoints=one.boxes.reshape(-1, 2, 2)) for one in found(PATHS + NOISE)
    ]
    for name in "keypoint_jitter", "landmark_jitter":
        assert score(frames, require=f"{name}<0.1").passed
        assert not score(frames, require=f"{name}<0.01").passed
