"""PASCAL VOC folders."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ..core.boxes import Size
from ..core.errors import MAX_BOXES_IN_FRAME, MAX_XML_BYTES, InputError, check_limit
from ..core.frames import Role, Truth
from .dataset import Dataset, Picture, stills
from .files import listing, number, read_bytes, read_lines
from .images import IMAGE_SUFFIXES

_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


class Annotation(NamedTuple):
    names: list[str]
    boxes: list[list[float]]
    roles: list[Role]
    size: Size | None

    def truth(self, classes: list[str]) -> Truth:
        return Truth.of(self.boxes, [classes.index(name) for name in self.names], roles=self.roles)


def find_year(folder: Path) -> Path | None:
    """The folder that holds `Annotations`: this one, or the one year inside it."""
    places = [folder, *sorted(folder.glob("VOC*")), *sorted(folder.glob("VOCdevkit/VOC*"))]
    years = [place for place in places if listing(place / "Annotations", {".xml"})]
    if len(years) > 1:
        raise InputError(f"{folder}: holds several years; pass one of {', '.join(map(str, years))}")
    return years[0] if years else None


def read_voc(year: Path, split: str | None) -> Dataset:
    """The named split; by default `test` if it is labelled, else `val`, else every image."""
    files = {file.stem: file for file in listing(year / "Annotations", {".xml"})}
    images = {file.stem: file for file in listing(year / "JPEGImages", IMAGE_SUFFIXES)}
    names = list(files)
    for choice in [split] if split else ["test", "val"]:
        index = year / "ImageSets" / "Main" / f"{choice}.txt"
        if not split and not index.exists():
            continue
        lines = read_lines(index)
        if not split and choice == "test" and not any(line in files for _, line in lines):
            continue  # VOC2012's test labels are not public
        for where, name in lines:
            if name not in files:
                raise InputError(f"{where}: there is no Annotations/{name}.xml")
        names = list(dict.fromkeys(name for _, name in lines))
        break
    annotations = [read_annotation(files[name]) for name in names]
    classes = sorted({name for annotation in annotations for name in annotation.names})
    pictures = [
        Picture(images.get(name, year / "JPEGImages" / f"{name}.jpg"), one.truth(classes), one.size)
        for name, one in zip(names, annotations)
    ]
    return stills(year, pictures, classes)


def read_annotation(path: Path) -> Annotation:
    content = read_bytes(path, MAX_XML_BYTES).lstrip()
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: not valid XML: {error}") from error
    except (LookupError, ValueError) as error:
        raise InputError(f"{path}: {error}; save it as UTF-8") from error
    if root.tag != "annotation":
        raise InputError(f"{path}: a VOC file's root is <annotation>; got <{root.tag}>")
    objects = root.findall("object")  # direct children, so not a person's head and hands
    check_limit(len(objects), MAX_BOXES_IN_FRAME, "objects", path)
    names, boxes, roles = [], [], []
    for count, element in enumerate(objects, 1):
        where = f"{path}, object {count}"
        names.append(_text(element, "name"))
        if not names[-1]:
            raise InputError(f"{where}: has no <name>")
        x1, y1, x2, y2 = (
            number(_text(element, f"bndbox/{tag}"), f"<{tag}>", where)
            for tag in ("xmin", "ymin", "xmax", "ymax")
        )
        boxes.append([x1 - 1, y1 - 1, x2, y2])  # VOC counts pixels from 1, both ends included
        flag = _text(element, "difficult").lower()
        if flag not in _FLAGS:
            raise InputError(f"{where}: <difficult> must be 0 or 1; got {flag!r:.80}")
        roles.append(Role.IGNORED if _FLAGS[flag] else Role.OBJECT)
    width, height = (
        int(number(_text(root, f"size/{tag}") or 0, f"<{tag}>", str(path)))
        for tag in ("width", "height")
    )
    return Annotation(names, boxes, roles, (width, height) if width and height else None)


def _text(element: ElementTree.Element, path: str) -> str:
    return (element.findtext(path) or "").strip()
