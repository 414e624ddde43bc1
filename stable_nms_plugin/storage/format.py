"""Our own stored files: their format version, and `Detections` as the arrays of an `.npz` file."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.boxes import Array
from ..core.detections import Detections, Field
from ..core.errors import InputError
from ..io.files import read_json

FORMAT = 4
_COLUMNS = ("boxes", "scores", "labels")
# With few levels, masks take a tenth of the space. The odd number keeps each on its side of 0.5.
_MASK_LEVELS = 31


def read_stored(path: Path) -> dict[str, Any]:
    """A JSON file that this or an earlier release wrote."""
    content = read_json(path)
    _check_format(content.get("format") if isinstance(content, dict) else None, path)
    return content


def encode_arrays(arrays: Mapping[str, ArrayLike]) -> bytes:
    file = io.BytesIO()
    # The same as `np.savez_compressed`, which has no option for this much quicker level.
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, values in {"format": FORMAT, **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)
    return file.getvalue()


def decode_arrays(
    content: bytes, where: object, prefix: str | tuple[str, ...] = ""
) -> dict[str, Array]:
    """The arrays whose names start with `prefix`. `where` names the file in an error."""
    try:
        with np.load(io.BytesIO(content)) as file:
            version = file["format"].item()
            arrays = {name: file[name] for name in file.files if name.startswith(prefix)}
    except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, EOFError, TypeError) as error:
        raise InputError(f"{where} is damaged ({error}). Delete it and run again") from error
    _check_format(version, where)
    return arrays | {"format": np.array(version)}


def pack(frames: Sequence[Detections], name: str) -> dict[str, Array]:
    """Several frames' detections as arrays whose names start with `name/`."""
    every = Detections.concatenate(frames or [Detections.none()])
    kinds = {key: [field.kind.value, field.mirror] for key, field in every.fields.items()}
    arrays = {
        "counts": np.array([len(found) for found in frames], np.int64),
        "kinds": np.array(json.dumps(kinds, default=int)),
        **{column: getattr(every, column) for column in _COLUMNS},
    }
    for key, field in every.fields.items():
        if field.values.dtype == object:  # storing it would need a pickle
            raise InputError(f"the field {key} can't be stored: it must hold numbers or text")
        arrays[f"fields/{key}"] = field.values
    return {f"{name}/{key}": values for key, values in arrays.items()}


def unpack(arrays: Mapping[str, Array], name: str) -> list[Detections]:
    fields = {
        key: Field(arrays[f"{name}/fields/{key}"], kind, mirror and tuple(mirror))
        for key, (kind, mirror) in json.loads(arrays[f"{name}/kinds"].item()).items()
    }
    every = Detections(*(arrays[f"{name}/{column}"] for column in _COLUMNS), fields=fields)
    counts = arrays[f"{name}/counts"]
    return [every[end - count : end] for count, end in zip(counts, np.cumsum(counts))]


def command_of(results: Mapping[str, object]) -> str:
    """The command that wrote a `results.json` with this content."""
    return "tune" if "tuning" in results else "compare" if "detector" in results else "score"


def compacted(found: Detections) -> Detections:
    """The detections as they are stored, with masks as bytes."""
    if not found.has_masks:
        return found
    levels = np.nan_to_num(found.masks.astype(np.float32)).clip(0, 1) * _MASK_LEVELS
    return found.with_masks(levels.round().astype(np.uint8))


def expanded(found: Detections) -> Detections:
    if not found.has_masks:
        return found
    probabilities = np.linspace(0, 1, _MASK_LEVELS + 1, dtype=np.float16)
    return found.with_masks(probabilities[found.masks.astype(np.uint8, copy=False)])


def _check_format(version: object, where: object) -> None:
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{where} was not written by stable-nms")
    if version > FORMAT:
        raise InputError(f"{where} has format {version}, which needs a newer stable-nms")
