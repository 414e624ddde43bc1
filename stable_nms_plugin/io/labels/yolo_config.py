"""The files that describe a YOLO data set: Ultralytics' `data.yaml`, and Darknet's `obj.data`."""

import re
from dataclasses import dataclass, field, replace
from os.path import exists
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from ...core.errors import InputError, check_limit
from ..dataset import unnamed_class
from ..files import first_few, glimpse, listing, printable, read_lines, read_text, whole_number
from ..media.images import IMAGE_SUFFIXES
from .locate import locate
from .splits import choose_split, split_of

CONFIG_SUFFIXES = frozenset({".yaml", ".yml", ".data"})
MAX_CLASSES = 100_000

_NAMES_FILES = ("classes.txt", "_darknet.labels")
_USUAL_STEMS = ("data", "dataset", "obj")
_CLASSES_KEY = re.compile(r"""^["']?(names|nc)["']?\s*[:=]""", re.MULTILINE)
_NEED_IMAGES = "YOLO labels can be read only with their images, which give the sizes"
_MAX_POINTS = 10_000
_KEYS = ("path", "names", "nc", "kpt_shape")
_NOTHING = ("", "~", "null", "None")


@dataclass(frozen=True)
class YoloConfig:
    """Class names, and for each split its folders or lists of images, relative to `roots`."""

    files: tuple[Path, ...] = ()
    names: list[str] | None = None
    splits: dict[str, list[str]] = field(default_factory=dict)
    roots: tuple[Path, ...] = ()
    pose_shape: tuple[int, int] | None = None  # the points, and the values of each

    @property
    def lists_images(self) -> bool:
        return any(one.lower().endswith(".txt") for some in self.splits.values() for one in some)

    def images(self, split: str | None) -> tuple[list[Path], list[str]]:
        """The images of a split, and notes for the user."""
        where = self.files[0]
        sources = {name: list(map(self._find, some)) for name, some in self.splits.items()}
        # Roboflow's data.yaml lists all three splits, even if some of them were not exported.
        present = [name for name, some in sources.items() if any(map(exists, some))]
        names, notes = choose_split(
            present if present and not split else [*sources], str, split, where
        )
        images: list[Path] = []
        for name in names:
            for text, source in zip(self.splits[name], sources[name]):
                if not source.exists():
                    raise InputError(
                        f"{where}: '{name}' is {text}, which was not found. {_NEED_IMAGES}"
                    )
                images += self._images_in(source)
        if not images:
            raise InputError(
                f"{where}: lists no images for {first_few(names) or 'any split'}. {_NEED_IMAGES}"
            )
        return list(dict.fromkeys(images)), notes

    def _find(self, name: str) -> Path:
        """A split's folder or list, even if the data set was moved after the name was written."""
        parts = PurePosixPath(name.replace("\\", "/")).parts
        tails = [Path(*parts[start:]) for start in range(len(parts) or 1)]
        # Without its split, `valid/images` could be taken for the images of another split.
        tails = [tail for tail in tails if split_of(tail) or not split_of(Path(*parts[-2:]))]
        if parts[:1] == ("..",):  # Roboflow writes `../valid/images` for a folder beside data.yaml
            tails[:2] = reversed(tails[:2])
        places = [root / tail for tail in tails for root in self.roots]
        return next(filter(exists, places), places[0])

    def _images_in(self, source: Path) -> list[Path]:
        if source.is_dir():
            return listing(source, IMAGE_SUFFIXES, deep=True)
        if source.suffix.lower() in IMAGE_SUFFIXES:
            return [source]
        return locate([line for _, line in read_lines(source)], [source.parent, *self.roots])


def is_names_file(path: Path) -> bool:
    return path.suffix.lower() == ".names" or path.name.lower() in _NAMES_FILES


def find_config(folder: Path) -> YoloConfig:
    """What the files in this folder say. Those above it can give only class names and keypoints."""
    files = listing(folder, CONFIG_SUFFIXES | {".names", ".labels", ".txt"}, deep=True)
    if config := _config_among(files, folder):
        return config
    if config := _names_among(files):
        return replace(config, splits=_image_lists(folder), roots=(folder,))
    # `--data` may be one split's folder, such as `valid`, `valid/images` or `images/val`.
    for above in folder.resolve().parents[:2] if _is_inner(folder.resolve()) else ():
        files = listing(above, None)
        if config := _config_among(files, above) or _names_among(files):
            return replace(config, splits={})
    return YoloConfig()


def read_config(path: Path) -> YoloConfig:
    content = _read_darknet(path) if path.suffix.lower() == ".data" else _read_yaml(path)
    content = {key: value for key, value in content.items() if value not in _NOTHING}
    here, root = path.absolute().parent, str(content.get("path", "")).replace("\\", "/")
    elsewhere = here / "datasets" / root, here.parent / root, Path(root)
    config = YoloConfig(
        files=(path,),
        splits={
            key: list(map(str, value)) if isinstance(value, list) else [str(value)]
            for key, value in content.items()
            if _is_split(key)
        },
        roots=(here / root, here, *elsewhere) if root else (here,),
        pose_shape=_pose_shape(content.get("kpt_shape"), path),
    )
    names = content.get("names")
    if isinstance(names, str):
        (file,) = locate([names], [here, *config.roots])
        return replace(config, files=(path, file), names=_read_names(file))
    return replace(config, names=_listed_names(names, content.get("nc"), path))


def _is_inner(folder: Path) -> bool:
    return bool(split_of(folder.name)) or "images" in (folder.name.lower(), folder.parent.name)


def _config_among(files: list[Path], folder: Path) -> YoloConfig | None:
    found = [file for file in files if file.suffix.lower() in CONFIG_SUFFIXES and _is_config(file)]
    found = [file for file in found if len(file.parts) == min(len(one.parts) for one in found)]
    found = [file for file in found if file.stem.lower() in _USUAL_STEMS] or found
    found = [file for file in found if file.suffix.lower() != ".data"] or found
    if len(found) > 1:
        names = first_few(file.relative_to(folder) for file in found)
        raise InputError(f"{folder}: has several YOLO data sets ({names}). Pass one of those files")
    return read_config(found[0]) if found else None


def _is_config(path: Path) -> bool:
    text = glimpse(path)
    if path.stem.lower() in _USUAL_STEMS and ("names" in text or not text.strip()):
        return True
    return bool(_CLASSES_KEY.search(text)) and "backbone:" not in text  # a model has `nc` too


def _names_among(files: list[Path]) -> YoloConfig | None:
    found = {file: _read_names(file) for file in files if is_names_file(file)}
    if not found:
        return None
    first, *others = found
    for other in others:
        if found[other] != found[first]:
            raise InputError(f"{first} and {other} name different classes. Remove one of them")
    return YoloConfig((first,), found[first])


def _image_lists(folder: Path) -> dict[str, list[str]]:
    """Darknet's `train.txt` and `valid.txt`, which name an image on each line."""
    return {
        file.stem: [file.name]
        for file in listing(folder, {".txt"})
        if split_of(file.stem) and glimpse(file).rstrip().lower().endswith(tuple(IMAGE_SUFFIXES))
    }


def _read_names(path: Path) -> list[str]:
    """A name on each line. A blank line between names keeps its number, as it does in Darknet."""
    lines = read_text(path).rstrip().splitlines()
    if not lines:
        raise InputError(f"{path}: is empty, but should have a class name on each line")
    return [line.strip() or unnamed_class(number) for number, line in enumerate(lines)]


def _read_darknet(path: Path) -> dict[str, Any]:
    pairs = (line.partition("=") for _, line in read_lines(path) if not line.startswith("#"))
    return {key.strip(): value.strip() for key, _, value in pairs}


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        # This loader keeps all values as text, so classes called `no` or `007` keep their names.
        content = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        cause = getattr(error, "problem", error)
        raise InputError(f"{path}{line}: not valid YAML: {cause}") from error
    if not isinstance(content, dict) or not {"names", "nc"} & content.keys():
        raise InputError(f"{path}: not a YOLO data set, which lists its classes under 'names'")
    content = {key: value for key, value in content.items() if key in _KEYS or _is_split(key)}
    for key, value in content.items():
        items = value.values() if isinstance(value, dict) else value
        if not all(isinstance(item, str) for item in items):
            raise InputError(f"{path}: {key!r} must be one value or a list of values")
    return content


def _is_split(key: str) -> bool:
    return bool(split_of(key) and re.fullmatch(r"[A-Za-z]+\d*", key))


def _listed_names(names: Any, count: Any, path: Path) -> list[str] | None:
    if names is None:
        return None
    numbered = dict(enumerate(names)) if isinstance(names, list) else names
    numbered = {whole_number(n, "each key of 'names'", str(path)): v for n, v in numbered.items()}
    if count is not None and whole_number(count, "'nc'", str(path)) != len(numbered):
        raise InputError(f"{path}: 'nc' is {count}, but 'names' has {len(numbered)} classes")
    length = max(numbered, default=-1) + 1
    check_limit(length, MAX_CLASSES, "classes", path)
    return [printable(numbered.get(n, "")).strip() or unnamed_class(n) for n in range(length)]


def _pose_shape(shape: Any, path: Path) -> tuple[int, int] | None:
    if shape is None:
        return None
    if not isinstance(shape, list) or len(shape) != 2:
        raise InputError(f"{path}: 'kpt_shape' must be two numbers, such as [17, 3]")
    points, values = (whole_number(one, "'kpt_shape'", str(path)) for one in shape)
    if not 0 < points <= _MAX_POINTS or values not in (2, 3):
        raise InputError(
            f"{path}: 'kpt_shape' must be from 1 to {_MAX_POINTS:,} points with 2 or 3 values each;"
            f" got [{points}, {values}]"
        )
    return points, values
