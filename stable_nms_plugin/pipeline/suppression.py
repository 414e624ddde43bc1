"""Non-maximum suppression of `Detections`, with each field merged as its kind requires."""

import math

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections, Field, Kind, located, visible_points
from ..nms.operator import suppress
from ..nms.options import Options

# The weight of a point of low confidence. It matters only where no member sees the point.
_HIDDEN_WEIGHT = 1e-9


def suppress_detections(candidates: Detections, options: Options) -> Detections:
    averages = options.method not in ("greedy", "soft")
    terms = {
        name: weighted_terms(field)
        for name, field in candidates.fields.items()
        if averages and field.kind is not Kind.LEADER
    }
    extras = np.hstack(list(terms.values())) if terms else None
    if not averages and any(f.kind is not Kind.LEADER for f in candidates.fields.values()):
        # The baseline then shares the kernel that averages the fields, which saves compiling one.
        extras = np.zeros((len(candidates), 0), np.float32)
    kept = suppress(candidates.boxes, candidates.scores, candidates.labels, extras, options)
    leaders, means = candidates[kept.indices], {}
    if terms and kept.extras is not None:
        ends = np.cumsum([columns.shape[1] for columns in terms.values()])
        for name, columns in zip(terms, np.split(kept.extras, ends[:-1], axis=1)):
            means[name] = from_mean_terms(columns, leaders.fields[name])
    return leaders.with_values(boxes=kept.boxes, scores=kept.scores, **means)


def weighted_terms(field: Field) -> Array:
    """Columns whose mean gives the field's mean: each value times its weight, then the weights.

    A value that is missing or hidden has no weight, so it never drags one that is known.
    """
    values = field.values.astype(np.result_type(field.values.dtype, np.float32))
    weights = np.isfinite(values).astype(values.dtype)
    if field.kind is Kind.POINTS:
        hidden = _HIDDEN_WEIGHT * located(values)
        weights[..., :2] = np.where(visible_points(values), 1, hidden)[..., None]
    shape = len(values), math.prod(values.shape[1:])
    products = np.where(weights > 0, values, 0) * weights
    return np.hstack([products.reshape(shape), weights.reshape(shape)])


def from_mean_terms(columns: Array, leaders: Field) -> Array:
    """The means that `weighted_terms` stand for. Where nothing was known, the leader's value."""
    products, weights = (half.reshape(leaders.values.shape) for half in np.split(columns, 2, 1))
    dtype = leaders.values.dtype if leaders.values.dtype.kind == "f" else products.dtype
    return np.divide(products, weights, out=leaders.values.astype(dtype), where=weights > 0)
