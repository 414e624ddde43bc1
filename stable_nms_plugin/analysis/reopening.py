"""Read back the results and the detections in a finished run's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import InputError
from ..core.frames import Frame
from ..engine.stabilise import steadied
from ..pipeline.settings import Setting
from ..storage.cache import StoredFrames
from ..storage.files import parts_of
from ..storage.format import read_stored
from .old_records import converted
from .record import Record


def read_record(folder: Path) -> Record:
    """`results.json`, with whatever its format lacks worked out from what it has."""
    return converted(read_stored(folder / "results.json"))


def stored_frames(folder: Path, record: Record, name: str) -> list[Frame]:
    settings = record["tuning"]["trials"] if "tuning" in record else record["runs"]
    setting, parts = Setting.parse(name), parts_of(folder, "compare")
    names = record.get("parts", list(parts))
    if not names:
        raise InputError(f"{parts.folder} holds no detections")
    # Earlier formats stored the detections from before the stabiliser alone.
    old = [Setting.parse(one["name"]).for_one_frame().name for one in settings]
    stored = StoredFrames(parts, names, old)
    frames = stored.of(name) if setting.video is not None else []
    return frames or steadied(stored.of(setting.for_one_frame().name), setting)


@contextmanager
def explaining_damage(folder: Path) -> Iterator[None]:
    """A record is too large to check in advance, so a fault in it shows when it is used."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, StopIteration) as error:
        raise InputError(f"{folder / 'results.json'} is damaged or not whole: {error!r}") from error
