"""What varies among some clouds. A label cannot depend on anything else, so nothing else needs a trial."""

from dataclasses import dataclass, replace

import numpy as np

from minstats import transforms as T
from minstats.core.pooling import statistics

SAME_SIZE_AND_PLACE = 0.005  # Clouds that differ by less than this share of their radius were normalised already.
SAME_RANGE = 0.1  # The ends of a sample differ by about this share of its range by chance.
RADII_APART_ON_A_MAP = 10  # Clouds that lie this many radii apart are places on a map.


@dataclass(frozen=True)
class Traits:
    """What can be seen of the clouds without their labels."""

    has_zeros: bool  # Whether points are repeated at the origin, as missing returns are.
    origin_is_usual: bool  # Whether most sets have a point there, as tracks that start at 0 do.
    has_heavy_tails: bool
    counts_vary: bool
    sizes_vary: bool
    places_vary: bool
    third_range_varies: bool  # Whether the third coordinate's ends differ from set to set.
    is_map: bool

    @staticmethod
    def of(clouds: T.Clouds, spatial: list[int], is_named: bool) -> "Traits":
        """Measure the clouds. `spatial` are their coordinates, which is only a guess unless the channels are named."""
        cleaned = T.MissingReturns().apply(replace(clouds, spatial=spatial))
        log_scale = T.LogScale()
        log_scale.fit(replace(cleaned, spatial=spatial if is_named else []))

        normalised = T.UnitSphere().apply(T.Strays().apply(cleaned))
        radii = normalised.radius
        centres = normalised.centre
        noise = SAME_SIZE_AND_PLACE * np.median(radii)
        scatter = np.linalg.norm(centres.std(axis=0))
        map_scatter = RADII_APART_ON_A_MAP * radii.mean()  # It is 0 if each cloud is a single point.
        is_at_origin = ~clouds.points[spatial].any(axis=0)
        has_origin = clouds.count(is_at_origin) > 0
        return Traits(
            has_zeros=len(cleaned.rows) < len(clouds.rows),
            origin_is_usual=has_origin.mean() > 1 / 2,
            has_heavy_tails=bool(log_scale.channels),
            counts_vary=np.ptp(clouds.counts) > 0 or np.ptp(cleaned.counts) > 0,
            sizes_vary=np.ptp(radii) > noise,
            places_vary=np.ptp(centres, axis=0).max(initial=0) > noise,
            third_range_varies=len(spatial) > 2 and range_varies(cleaned, spatial[2]),
            is_map=is_named and 0 < map_scatter < scatter,
        )


def range_varies(x: T.Clouds, channel: int) -> bool:
    """Return whether a channel's ends differ from set to set. Those of a pixel's brightness do not."""
    values = x.holding(x.points[[channel]])
    lowest, highest = statistics(values, "min,max")[:, :, 0].T
    variation = max(lowest.std(), highest.std())
    return bool(variation > SAME_RANGE * np.median(highest - lowest))
