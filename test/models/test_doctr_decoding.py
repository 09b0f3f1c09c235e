"""What DOCTR's decodings make of three queries: two on one object, of different classes, and an idle one."""

import numpy as np
import pytest
import torch

from pointscene_core.data.sample import Sample
from pointscene_core.evaluation.metrics.masks import compare_masks
from pointscene_core.models.doctr.config import PRESETS
from pointscene_core.models.doctr.decoding import Queries, RawQueries
from pointscene_core.models.doctr.variants import variant_of

POINTS = np.array([[-0.5, -0.5, -0.5], [0.5, 0.5, 0.5], [0.55, 0, 0], [5, 5, 0]], np.float32)
LATENT = 2000


def decoded(decoding):
    queries = Queries(
        boxes=torch.tensor([[9, 0, 0, 1, 1, 1, 0], [0, 0, 0, 1.04, 1, 1, 0], [0, 0, 0, 0.98, 1, 1, 0]]),
        chances=torch.tensor([[0.001, 0.001], [0.0, 0.3], [0.6, 0.0]]),
        ious=torch.tensor([0.5, 0.9, 0.8]),
        codes=torch.tensor([[0.0], [1], [2]]).expand(-1, LATENT),
        log_variances=torch.tensor([[1.0], [0.25], [0.01]]).log().expand(-1, LATENT),
        mask_features=torch.tensor([[-9.0, 9, 9], [-9, 9, 9], [-9, 0.1, -0.1]]),
        mask_weights=torch.eye(3),
        sites=torch.tensor([0, 1, 2, -1]),
    )
    results = decoding.on_device(queries, torch.from_numpy(POINTS))
    return decoding.on_host(POINTS, *(result.numpy() for result in results))


def of_preset(name):
    return decoded(variant_of(PRESETS[name]).decoding(PRESETS[name]))


@pytest.mark.parametrize("preset", PRESETS)
def test_raw_output_is_every_query_with_its_own_mask_and_a_drawn_shape(preset):
    found = decoded(RawQueries(PRESETS[preset]))
    assert found.masks.tolist() == [[1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 0, 0]]
    np.testing.assert_allclose(found.class_scores, [[0.6 * 0.8, 0], [0, 0.3 * 0.9], [0.0005, 0.0005]], rtol=1e-5)
    np.testing.assert_allclose(found.boxes[:, [0, 3]], [[0, 1], [0.025, 1.05], [9, 1]], atol=1e-6)
    np.testing.assert_allclose(found.shape_codes.mean(1), [2, 1, 0], atol=0.07)
    np.testing.assert_allclose(found.shape_codes.std(1), [0.1, 0.5, 1], rtol=0.05)
    np.testing.assert_array_equal(decoded(RawQueries(PRESETS[preset])).shape_codes, found.shape_codes)


def test_paper_weights_give_a_scene_the_raw_boxes_and_scores_with_one_owner_for_each_point():
    found, raw = of_preset("paper"), decoded(RawQueries(PRESETS["paper"]))
    np.testing.assert_array_equal(found.boxes, raw.boxes)
    np.testing.assert_array_equal(found.class_scores, raw.class_scores)
    assert (found.owners.tolist(), found.shape_codes[:, 0].tolist()) == ([0, 0, 1, -1], [2, 1, 0])


def test_compact_weights_add_up_the_queries_on_one_object():
    found = of_preset("compact")
    np.testing.assert_allclose(found.class_scores, np.array([[0.6, 0.3]]) * 1.9 / (1 + 0.9 * 0.9), rtol=1e-5)
    assert found.owners.tolist() == [0, 0, 0, -1]


def test_overlapping_masks_are_each_scored_whole():
    labels, instances = np.zeros(1, np.int16), np.array([0, 0, 0, -1], np.int16)
    sample = Sample("room", ("chair", "table"), POINTS, np.ones((1, 7), np.float32), labels, instances)
    found = decoded(RawQueries(PRESETS["paper"]))
    np.testing.assert_allclose(compare_masks(sample, found, sample.classes).affinity[:, 0], [2 / 3, 1, 0])
