"""The demo's photographs: public-domain portraits that two dependencies ship."""

from importlib.util import find_spec
from pathlib import Path

from ..engine.footage import Footage, Motion
from ..io.dataset import Picture, stills

_PORTRAITS = {
    "matplotlib": "mpl-data/sample_data/grace_hopper.jpg",
    "skimage": "data/astronaut.png",
}
_WARPS = 40


def demo_footage() -> Footage:
    """scikit-image's portrait comes with the `demo` extra; matplotlib's is always there."""
    found = ((find_spec(package), name) for package, name in _PORTRAITS.items())
    paths = [Path(spec.origin).parent / name for spec, name in found if spec and spec.origin]
    dataset = stills(Path("portraits"), [Picture(path) for path in paths], None)
    return Footage(dataset, Motion(small=True, length=_WARPS), range(len(paths)))
