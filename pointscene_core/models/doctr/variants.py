"""The one place where `paper` and `compact` part ways."""

from collections.abc import Callable
from dataclasses import dataclass

from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.doctr.decoding import Decoding, EveryQuery, MergedQueries
from pointscene_core.models.doctr.heads import DoctrOutput
from pointscene_core.models.doctr.loss import PaperLoss
from pointscene_core.models.doctr.matcher import Comparison, Match, match_one_to_one, match_with_spares
from pointscene_core.models.doctr.queries import SampledQueries, SeededQueries
from pointscene_core.models.doctr.seeded_loss import SeededLoss
from pointscene_core.models.layers.batch import Batch
from pointscene_core.ops.sparse import Pyramid


@dataclass(frozen=True)
class Variant:
    queries: type[SampledQueries] | type[SeededQueries]
    match: Callable[[DoctrConfig, DoctrOutput, Comparison, Pyramid, Batch], Match]
    loss: type[PaperLoss]
    decoding: Callable[[DoctrConfig], Decoding]


PAPER = Variant(SampledQueries, match_one_to_one, PaperLoss, EveryQuery)
COMPACT = Variant(SeededQueries, match_with_spares, SeededLoss, MergedQueries)


def variant_of(config: DoctrConfig) -> Variant:
    return COMPACT if config.seeded else PAPER
