"""PASCAL VOC's XML files, in VOC's own folders or wherever a labelling tool puts them."""

import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from xml.etree import ElementTree

from ...core.boxes import Size
from ...core.errors import MAX_BOXES_IN_FRAME, MAX_XML_BYTES, InputError, check_limit
from ...core.frames import Role, Truth
from ..dataset import Dataset, Picture, stills
from ..files import first_few, glimpse, listing, number, read_lines, read_xml
from ..media.images import IMAGE_SUFFIXES
from ..syntax.origins import VOC
from .splits import choose_split

_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}
_MASK_FOLDERS = ("SegmentationClass", "SegmentationObject")


class Annotation(NamedTuple):
    names: list[str]
    boxes: list[list[float]]
    roles: list[Role]
    size: Size | None
    file_name: str

    def truth(self, classes: list[str]) -> Truth:
        return Truth.of(self.boxes, [classes.index(name) for name in self.names], roles=self.roles)


def find_year(folder: Path) -> Path | None:
    """The folder that holds `Annotations`: this one, or the one year inside it."""
    places = [folder, *sorted(folder.glob("VOC*")), *sorted(folder.glob("VOCdevkit/VOC*"))]
    years = [p for p in places if any(map(_is_voc, listing(p / "Annotations", {".xml"})))]
    if len(years) > 1:
        raise InputError(f"{folder}: holds several years; pass one of {first_few(years)}")
    return years[0] if years else None


def read_voc_folder(folder: Path, split: str | None) -> Dataset | None:
    """The files in `Annotations`, or else anywhere in this folder. None if there are none."""
    files = listing(folder / "Annotations", {".xml"}) or listing(folder, {".xml"}, deep=True)
    folders = {file.parent for file in files if _is_voc(file)}
    if not folders:
        return None
    images = _images_by_stem(folder, deep=True)
    # A file that is named after an image is read even if it is damaged, so that it is reported.
    files = [f for f in files if f.parent in folders and (f.stem in images or _is_voc(f))]
    if listed := _listed_files(folder, files, split):
        return _dataset(folder, listed, images)
    chosen, notes = choose_split(files, lambda f: f.parent.relative_to(folder), split, folder)
    dataset = _dataset(folder, chosen, images).noting(*notes)
    used = {clip.pictures[0].path for clip in dataset.clips}
    places, stems = {path.parent for path in used}, {file.stem for file in files}
    unlabelled = [
        image.name
        for stem, some in images.items()
        for image in some
        if stem not in stems and image.parent in places and image not in used
    ]
    note = f"These images have no XML file, and were left out: {first_few(unlabelled)}."
    return dataset.noting(note) if unlabelled else dataset


def read_voc_file(path: Path) -> Dataset:
    return _dataset(path, [path], _images_by_stem(path.parent, deep=False))


def _is_voc(path: Path) -> bool:
    return bool(re.search(r"<annotation[\s>/]", glimpse(path)))


def _images_by_stem(folder: Path, deep: bool) -> dict[str, list[Path]]:
    if folder.absolute().name.lower() == "annotations":
        folder, deep = folder.absolute().parent, True
    images: dict[str, list[Path]] = {}
    for image in listing(folder, IMAGE_SUFFIXES, deep):
        if image.parent.name not in _MASK_FOLDERS:
            images.setdefault(image.stem, []).append(image)
    return images


def _listed_files(folder: Path, files: list[Path], split: str | None) -> list[Path]:
    """The files that `ImageSets/Main` lists: by default `test` if it is labelled, or else `val`."""
    lists = {file.stem: file for file in listing(folder / "ImageSets" / "Main", {".txt"})}
    if lists and split and split not in lists:
        known = first_few(name for name in lists if "_" not in name)
        raise InputError(f"--split {split} cannot take effect in {folder}: it has {known}")
    by_name = {file.stem: file for file in files}
    by_name |= {"/".join(f.relative_to(folder).with_suffix("").parts[1:]): f for f in files}
    for choice in filter(lists.__contains__, [split] if split else ["test", "val"]):
        lines = read_lines(lists[choice])
        if not split and choice == "test" and not any(name in by_name for _, name in lines):
            continue  # VOC2012's test labels are not public
        if not lines:
            raise InputError(f"{lists[choice]}: lists no images")
        for where, name in lines:
            if name not in by_name:
                raise InputError(f"{where}: there is no Annotations/{name}.xml")
        return list(dict.fromkeys(by_name[name] for _, name in lines))
    return []


def _dataset(path: Path, files: list[Path], images: dict[str, list[Path]]) -> Dataset:
    annotations = list(map(read_annotation, files))
    classes = sorted({name for annotation in annotations for name in annotation.names})
    stems = {file.stem for file in files}
    pictures = [
        Picture(_image_of(file, one.file_name, images, stems), one.truth(classes), one.size)
        for file, one in zip(files, annotations)
    ]
    owners: dict[Path, Path] = {}
    for file, picture in zip(files, pictures):
        if (other := owners.setdefault(picture.path, file)) != file:
            raise InputError(f"{other} and {file} both label {picture.path}. Remove one of them")
    return replace(stills(path, pictures, classes), label_files=tuple(files))


def _image_of(file: Path, stated: str, images: dict[str, list[Path]], taken: set[str]) -> Path:
    """The nearest image with the file's own name. `<filename>` is often out of date."""
    own = set(file.parent.parts)

    def nearness(image: Path) -> tuple[object, ...]:
        folder = image.parent
        usual = folder == file.parent or folder.name.lower() in ("jpegimages", "images")
        return len(own & set(folder.parts)), usual, image.name == stated

    stems = [file.stem, *{Path(stated).stem} - taken]
    if candidates := next(filter(None, map(images.get, stems)), None):
        return max(candidates, key=nearness)
    return file.with_suffix(Path(stated).suffix or ".jpg")


def read_annotation(path: Path) -> Annotation:
    root = read_xml(path, MAX_XML_BYTES)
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
        boxes.append([x1 - VOC.pixel, y1 - VOC.pixel, x2, y2])  # both ends are included
        flag = _text(element, "difficult").lower()
        if flag not in _FLAGS:
            raise InputError(f"{where}: <difficult> must be 0 or 1; got {flag!r:.80}")
        roles.append(Role.IGNORED if _FLAGS[flag] else Role.OBJECT)
    width, height = (
        int(number(_text(root, f"size/{tag}") or 0, f"<{tag}>", str(path)))
        for tag in ("width", "height")
    )
    size = (width, height) if width and height else None
    return Annotation(names, boxes, roles, size, PureWindowsPath(_text(root, "filename")).name)


def _text(element: ElementTree.Element, path: str) -> str:
    return (element.findtext(path) or "").strip()
