"""The one place where `paper` and `compact` part ways."""

from collections.abc import Callable
from dataclasses import dataclass

from pointscene_core.models.detections import Detections
from pointscene_core.models.layers.batch import Batch
from pointscene_core.models.pq.config import PQConfig
from pointscene_core.models.pq.decoding import suppressed, suppressed_and_calibrated
from pointscene_core.models.pq.guided_loss import GuidedLoss
from pointscene_core.models.pq.heads import PQOutput
from pointscene_core.models.pq.loss import PaperLoss
from pointscene_core.models.pq.matcher import Matches, match_by_centre, match_by_surface
from pointscene_core.models.pq.proposals import GuidedProposer, SampledProposer


@dataclass(frozen=True)
class Variant:
    proposer: type[SampledProposer]
    match: Callable[[PQOutput, Batch], Matches]
    loss: type[PaperLoss]
    decode: Callable[..., Detections]


PAPER = Variant(SampledProposer, match_by_centre, PaperLoss, suppressed)
COMPACT = Variant(GuidedProposer, match_by_surface, GuidedLoss, suppressed_and_calibrated)


def variant_of(config: PQConfig) -> Variant:
    return COMPACT if config.guided else PAPER
