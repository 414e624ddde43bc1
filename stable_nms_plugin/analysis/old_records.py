"""Bring a `results.json` of an earlier format to the present shape, with its own figures."""

from collections.abc import Mapping
from typing import cast

from .record import LANDMARK_NAMES, Record, figure, with_both_names
from .verdict import decide


def converted(stored: Mapping[str, object]) -> Record:
    record = cast(Record, {"notes": [], "unreadable": [], **stored})
    with_both_names(record["runs"])
    if verdict := record.get("verdict"):
        verdict["limits"] = {LANDMARK_NAMES.get(n, n): v for n, v in verdict["limits"].items()}
        for names in verdict["excluded"].values():
            names[:] = [LANDMARK_NAMES.get(name, name) for name in names]
    if record["format"] == 1:
        _from_format_1(record)
    elif record["format"] == 2:
        _from_format_2(record)
    return record


def _from_format_1(record: Record) -> None:
    """It has no verdict, so one is worked out from the figures that it has."""
    pictured, advised = record.get("shown"), record.get("best")
    record["samples"] = "videos" if record["data"]["kind"] == "video" else "images"
    if "detector" in record:
        record["detector"]["options"] = None
    outcome = decide(record["runs"], record.get("tuning"))
    setting = outcome["verdict"]["setting"]
    record["verdict"], record["best"] = outcome["verdict"], outcome["best"]
    record["shown"] = setting or pictured or outcome["shown"]
    if record["shown"] != pictured:
        record["examples"] = []
    if setting != advised:
        record["snippet"] = None


def _from_format_2(record: Record) -> None:
    """Its verdict is kept, with notes where the present rules or figures would differ."""
    base, verdict = record["runs"][0], record["verdict"]
    applied = ("AP", "recall", "lag") if base["stability"] else ("boxes", "lag")
    verdict["limits"] = {name: verdict["limits"][name] for name in applied}
    for check in record.get("requirements", []):
        labelled = base["stability"] and check["figure"] not in ("lag", *(base["unlabelled"] or ()))
        check["confidence"] = (
            record["scoring"]["score_threshold"] if labelled else record["confidence"]
        )
    if not base["stability"]:
        return
    advised = next((run for run in record["runs"] if run["name"] == verdict["setting"]), base)
    if (figure(base, "recall") or 0) - (figure(advised, "recall") or 0) > verdict["limits"][
        "recall"
    ]:
        record["notes"].append(
            "An earlier release gave this verdict, and excused the loss of recall because AP rises."
            " This release would not recommend the setting, so measure again."
        )
    if record["data"]["kind"] == "video" and not base["unlabelled"]:
        record["notes"].append(
            "An earlier release measured these figures. Its jitter in pixels is the spread of the"
            " boxes round their labels, which is larger than their shake."
        )
