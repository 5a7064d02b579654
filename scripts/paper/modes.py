"""How much of each experiment to run."""

from typing import NamedTuple


class Mode(NamedTuple):
    """As it stands, the full mode: the paper's grids and numbers of replicates."""

    replicates: int = 30
    sizes: tuple[int, ...] = tuple(range(15, 61, 5))  # with every cell seen
    seen: tuple[float, ...] = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
    size: int = 40  # with part of the cells seen
    resolutions: tuple[int, ...] = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256)
    splits: int = 5  # of the real data
    ranks: tuple[int, ...] = (3, 6, 9, 12, 15)
    hidden: tuple[float, ...] = (0.2, 0.33, 0.5, 0.67)
    default_hidden: tuple[float, ...] = hidden  # for the default estimator, which is the slowest
    mirror_hidden: tuple[float, ...] = hidden  # and for it with MRN-114's symmetry in use
    draws: int = 10  # of the transformed tensor
    slopes: tuple[float, ...] = (0.1, 0.5, 1, 2, 5, 10, 20, 50, 100, 200)


MODES = {
    "full": Mode(),
    "quick": Mode(
        replicates=2,
        sizes=(20, 40, 60),
        seen=(0.3, 0.6),
        resolutions=(1, 2, 4, 8, 16, 32),
        splits=2,
        ranks=(3, 9, 15),
        default_hidden=(0.2,),
        mirror_hidden=(),
        draws=3,
        slopes=(0.5, 2, 10, 50),
    ),
}
