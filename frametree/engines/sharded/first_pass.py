"""What is learnt from each chunk of a source that is too large for memory, as it is first read.

That is the profile from which the plan is made, a sample from which codes are made, and a checksum
by which to tell whether a second reading gave the same rows.
"""

import math
import zlib
from itertools import chain
from typing import NamedTuple

import numpy as np

from frametree.engines.compiled.bins import bits_for
from frametree.engines.compiled.knots import Knots, make_knots, sample_columns
from frametree.errors import DataError
from frametree.frames.column import Column
from frametree.prepare.chunk import Chunk
from frametree.prepare.plan import Plan
from frametree.prepare.profile import DataProfile, profile_of
from frametree.prepare.roles import Roles
from frametree.runtime.jit import machine_code
from frametree.runtime.primitives import Array

_MOST_SAMPLED = 16_384
_SCRAMBLER = 0x2545F4914F6CDD1D  # any large odd number would do


class FirstPass(NamedTuple):
    """What has been learnt from some chunks.

    Attributes:
        sample: Floats of shape (features without labels, sampled rows).
        stride: How many rows each sampled one stands for. It is a power of two.
    """

    profile: DataProfile
    sample: Array
    stride: int

    def merged(self, other: "FirstPass") -> "FirstPass":
        """Thin the denser sample to match the other, and halve the two if they are too many."""
        stride = max(self.stride, other.stride)
        sample = np.hstack([part.sample[:, :: stride // part.stride] for part in (self, other)])
        if sample.shape[1] > _MOST_SAMPLED:
            sample = sample[:, ::2]
            stride *= 2
        return FirstPass(self.profile.merged(other.profile), sample, stride)

    def knots(self, plan: Plan) -> Knots:
        """The map from values to codes that all shards are to share."""
        sampled_names = _features_without_labels(self.profile)
        size = self.sample.shape[1]
        sample = np.empty((len(plan.labels), size))
        for j, feature in enumerate(plan.model.features):
            if feature.split == "threshold":
                sample[j] = self.sample[sampled_names.index(feature.name)]
            else:  # levels were not sampled, so take them to be equally common
                sample[j] = np.arange(size) * len(plan.labels[j]) // size
        return make_knots(sample, bits_for(plan.rows, plan.target.scores.extra_bin_bits))


def first_pass_of(chunk: Chunk, roles: Roles) -> FirstPass:
    """What one chunk shows."""
    machine_code.require()
    profile = profile_of(chunk, roles)
    columns = [chunk.feature(name) for name in _features_without_labels(profile)]
    for column in columns:
        if column.wide is not None:
            raise DataError(
                f"Column {column.name!r} holds numbers with more digits than 64 bits do, which "
                "works only in memory. Cast it to a float or a smaller decimal scale."
            )
    rows = len(chunk.order)
    stride = 2 ** (rows // _MOST_SAMPLED).bit_length()  # the least that keeps the sample small
    sample = sample_columns(columns, chunk.order, math.ceil(rows / stride))
    return FirstPass(profile, sample, stride)


def _features_without_labels(profile: DataProfile) -> list[str]:
    return [name for name, seen in profile.features.items() if seen.labels is None]


def fingerprint(chunk: Chunk) -> int:
    """A checksum that changes when a value does, and not when rows are dealt to other chunks.

    It is a sum over rows, modulo 2**64. Each of a row's values is multiplied by a hash of the row's
    target, so values that move to a row with another target change it too.
    """
    # An odd factor never turns two different values into the same product.
    target_hash = (_as_integers(chunk.target) * _SCRAMBLER) | 1
    amounts = [amount.view(np.int64) for amount in (chunk.weights, chunk.counts) if len(amount)]
    if chunk.auxiliary is not None:
        amounts.append(_as_integers(chunk.auxiliary))
    checksum = int(target_hash.sum())
    for integers in chain(map(_as_integers, chunk.columns.values()), amounts):
        checksum += int(_high_bits_mixed_down(integers) @ target_hash)
    return checksum


def _high_bits_mixed_down(integers: Array) -> Array:
    """Round floats differ only in their high bits, most of which a product would lose."""
    return integers ^ (integers >> 29)


def _as_integers(column: Column) -> Array:
    """A 64-bit integer for each value, which is the same in any chunk, and 0 if it is missing."""
    if column.labels is not None:
        hashes = [zlib.crc32(repr(label).encode()) for label in column.labels]
        return np.array([*hashes, 0], np.int64)[column.values]  # a missing value has the code -1
    bits = np.concatenate([part.view(f"i{part.itemsize}") for part in column.parts], dtype=np.int64)
    bits[column.is_missing()] = 0
    return bits
