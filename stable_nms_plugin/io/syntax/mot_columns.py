"""Which column of a MOT or CSV file holds what: by name under a header, and else by position."""

import re

from ...core.errors import InputError
from .tables import TextTable, header_delimiter, split_cells

Columns = dict[str, int]

MOT_ORDER = ("frame", "id", "left", "top", "width", "height", "score", "class")
#: For each axis, the names of a box's low edge, high edge, centre and size.
AXES = (("left", "right", "centre x", "width"), ("top", "bottom", "centre y", "height"))
#: In a table whose corners have exactly these names, pixels count from 0.
CORNERS_FROM_0 = ("x_min", "y_min", "x_max", "y_max")
_FEWEST_COLUMNS, _MOST_COLUMNS = 6, 10
_PADDING = r"(-?1|0)([.,]\S*)? -1([.,]0*(e\+00)?)?"  # a visibility or -1, and then -1

# Names are compared without case, punctuation or units. An earlier name wins over a later one, so
# that `bb_left` is taken before the world coordinate `x` of the standard MOT header.
_NAMES = {
    "frame": "frame frameid frameno framenr framenum framenumber frameidx frameindex fr f"
    " imageid image img timestep time t",
    "id": "trackid trackerid trackingid track trackno objectid objid targetid instanceid personid"
    " identity tid id object obj target",
    "left": "left xmin minx x0 x1 xtl tlx topleftx xtopleft xleft leftx l x",
    "top": "top ymin miny y0 y1 ytl tly toplefty ytopleft ytop topy y",
    "right": "right xmax maxx x2 xbr brx bottomrightx xright",
    "bottom": "bottom ymax maxy y2 ybr bry bottomrighty ybottom",
    "centre x": "cx xc xcenter xcentre centerx centrex xmid midx xctr ctrx centroidx",
    "centre y": "cy yc ycenter ycentre centery centrey ymid midy yctr ctry centroidy",
    "width": "width w",
    "height": "height h",
    "score": "score conf confidence confidencescore confscore detscore detconf detectionscore"
    " probability prob flag mark consider considered active valid notignored",
    "class": "classname categoryname labelname class classid cls clsid category categoryid label"
    " labelid objectcategory type",
    "class number": "classid clsid categoryid labelid",
    "video": "video videoid videoname sequence sequenceid sequencename seq clip"
    " videopath videofile videofilename videourl seqid seqname clipid clipname clippath"
    " camera cameraid cameraname cam camid",
}
_UNUSED = (
    "visibility visibilityratio vis visible occluded occlusion truncation z filename timestamp"
)
_KNOWN = {name for names in (*_NAMES.values(), _UNUSED) for name in names.split()}


def find_columns(table: TextTable, has_classes: bool = False) -> Columns:
    """The position of each column that we use. With `has_classes`, the eighth is one of them."""
    width = len(_trimmed(table.first_row))
    header = find_header(table)
    if header is not None:
        return _by_name(table, *header)
    if not _FEWEST_COLUMNS <= width <= _MOST_COLUMNS:
        raise InputError(
            f"{table.path}: its first row has {width} columns. Without a header that names them,"
            f" there must be 6 to 10, starting with {', '.join(MOT_ORDER[:6])}"
        )
    # MOT15 has a world position, x, y and z, where later sets have a class and a visibility.
    world = width == _MOST_COLUMNS and not re.fullmatch(_PADDING, " ".join(table.first_row[8:10]))
    return dict(zip(MOT_ORDER, range(7 if world and not has_classes else width)))


def find_header(table: TextTable) -> tuple[int, list[str]] | None:
    """The line that names the columns, and its cells. It may be a comment."""
    lines = {number: _cells(line) for number, line in table.preamble.items()}
    known = {n: sum(_plain(cell) in _KNOWN for cell in cells) for n, cells in lines.items()}
    best = max(known, key=known.__getitem__, default=0)
    if known.get(best, 0) >= 4:
        return best, lines[best]
    # A line of unknown words, one above each column, is a header too, and must not be skipped.
    for number, cells in lines.items():
        as_wide = len(_trimmed(cells)) == len(_trimmed(table.first_row))
        spaced = " " in (table.delimiter, header_delimiter(table.preamble[number]))
        if as_wide and not spaced and not cells[1].isdigit():
            return number, cells
    return None


def named_columns(header: list[str]) -> Columns:
    """The position of each name that we know, by its meaning."""
    names = list(map(_plain, header))
    if {"x0", "y0", "x1", "y1"} <= set(names):
        names = [{"x1": "x2", "y1": "y2"}.get(name, name) for name in names]
    columns = {
        meaning: names.index(found[0])
        for meaning, known in _NAMES.items()
        if (found := [name for name in known.split() if name in names])
    }
    if columns.get("class number") == columns.get("class"):
        columns.pop("class number", None)
    return columns


def box_columns(header: list[str]) -> dict[int, str]:
    """Every column whose name is that of a part of a box, and that part. A part may come twice."""
    parts = {name: part for axis in AXES for part in axis for name in _NAMES[part].split()}
    known = {position: part for part, position in named_columns(header).items()}
    return {
        position: known.get(position, parts[_plain(cell)])
        for position, cell in enumerate(header)
        if _plain(cell) in parts
    }


def _by_name(table: TextTable, line: int, cells: list[str]) -> Columns:
    where = f"{table.path}, line {line}"
    names = [_plain(cell) for cell in cells[: len(table.first_row)]]
    columns = named_columns(cells[: len(table.first_row)])
    missing = [] if "frame" in columns else ["frame"]
    for (low, high, centre, size), world in zip(AXES, "xy"):
        if centre in columns and low in columns and names[columns[low]] == world:
            del columns[low]
        pairs = [(low, size), (low, high), (centre, size)]
        pair = next((pair for pair in pairs if set(pair) <= set(columns)), (low, size))
        missing += [name for name in pair if name not in columns]
        columns = {
            n: p for n, p in columns.items() if n in pair or n not in (low, high, centre, size)
        }
    if "score" not in columns and names[6:] and names[6] not in {"", *_KNOWN}:
        missing.append("score")  # an unknown name stands where MOT has the score
    if "score" in columns and "confidence" in cells and not table.first_row[columns["score"]]:
        del columns["score"]  # supervision leaves it empty for models that give none
    if missing:
        raise InputError(
            f"{where}: cannot tell which column is {' or '.join(missing)}. The header has"
            f" {', '.join(cells):.200}. Name the columns {', '.join(MOT_ORDER)}; a box may also"
            " be given as x1, y1, x2, y2 or as cx, cy, w, h"
        )
    if set(table.first_row[len(cells) :]) - {"", "-1"}:
        raise InputError(
            f"{where}: the header names {len(cells)} columns, but the rows have"
            f" {len(table.first_row)}. Give every column a name"
        )
    return columns


def _cells(line: str) -> list[str]:
    text = re.sub(r"^\s*[#%]+\s*(\w+:\s)?", "", line)  # as in "# columns: frame, id, ..."
    return split_cells(text, header_delimiter(text))


def _plain(name: str) -> str:
    letters = re.sub(r"\(.*\)|\[.*\]|_px$|[\W_]", "", name.casefold())
    return re.sub(r"^(boundingbox|bbox|box|bb)", "", letters)


def _trimmed(cells: list[str]) -> list[str]:
    """Spreadsheets pad rows with empty cells."""
    return cells[: max((n for n, cell in enumerate(cells, 1) if cell), default=0)]
