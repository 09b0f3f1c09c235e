import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from pointscene_core.data.furniture import CLUTTER, KINDS, build_library, write_pack
from pointscene_core.data.furniture.catalog import INDEX, read_catalog
from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.furniture.kit import Model
from pointscene_core.data.furniture.pack import read_pack
from pointscene_core.data.furniture.piece import mirrored
from pointscene_core.data.furniture.selection import KIND_OF_MODEL
from pointscene_core.data.furniture.simplify import area_normals, simplify
from pointscene_core.errors import InputError
from pointscene_core.scene import LABELS

TABLES = [name for name, kind in KIND_OF_MODEL.items() if kind == "dining_table"][:12]


@pytest.fixture(scope="module")
def library():
    return build_library()


@pytest.fixture(scope="module")
def by_kind(library):
    pieces = defaultdict(list)
    for piece in library:
        pieces[piece.kind].append(piece)
    return pieces


@pytest.fixture
def catalog(tmp_path):
    """A library of tables with one leg, at the front right. Every other file is z-up, with a rotation that says so."""
    model = Model()
    model.box(1.0, 2.0, (0.9, 1.0))
    model.box((0.4, 0.5), (0.9, 1.0), (0, 0.9))
    mesh = model.mesh()
    y_up, quarter_turn = mesh.vertices[:, [1, 2, 0]], np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
    lines = []
    with zipfile.ZipFile(tmp_path / "tables.sh3f", "w") as archive:
        for n, name in enumerate([*TABLES, "Someone#unlisted"], 1):
            entry = {"id": name, "model": f"/{n}.obj", "depth": 80, "width": 160, "height": 75}
            if n % 2:
                entry["modelRotation"] = " ".join(map(str, quarter_turn.ravel()))
            lines += [f"{key}#{n}={value}" for key, value in entry.items()]
            rows = [f"v {x} {y} {z}" for x, y, z in (y_up @ quarter_turn if n % 2 else y_up)]
            archive.writestr(f"{n}.obj", "\n".join(rows + [f"f {a} {b} {c}" for a, b, c in mesh.faces + 1]))
        archive.writestr(INDEX, "\r\n".join(lines))
    return tmp_path


def volume(mesh):
    return (area_normals(mesh) * mesh.vertices[mesh.faces[:, 0]]).sum() / 3


def level_faces_under(piece, x, y):
    """The heights of the level faces whose bounds hold the point."""
    corners = piece.shape.mesh.vertices[piece.shape.mesh.faces]
    low, high = corners.min(1), corners.max(1)
    return high[(high[:, 2] - low[:, 2] < 1e-5) & ((low[:, :2] <= (x, y)) & (high[:, :2] >= (x, y))).all(1), 2]


@pytest.mark.parametrize("split", ["train", "test"])
def test_each_split_has_every_kind_and_class(split):
    pieces = build_library(split=split)
    assert {piece.kind for piece in pieces} == set(KINDS) >= set(KIND_OF_MODEL.values())
    assert {piece.shape.label for piece in pieces} == {*LABELS, CLUTTER}
    assert len({piece.shape.name for piece in pieces}) == len(pieces)


def test_the_library_repeats_and_the_splits_share_nothing(library):
    for first, second in zip(library, build_library(), strict=True):
        assert np.array_equal(first.shape.mesh.vertices, second.shape.mesh.vertices)
    held_out = {(p.size.tobytes(), p.shape.mesh.vertices.tobytes()) for p in build_library(split="test")}
    assert held_out.isdisjoint((p.size.tobytes(), p.shape.mesh.vertices.tobytes()) for p in library)


def test_pieces_are_closed_outward_meshes_that_fill_the_unit_box(library):
    for piece in library:
        mesh = piece.shape.mesh
        starts, ends = mesh.faces.ravel(), np.roll(mesh.faces, 1, axis=1).ravel()
        assert np.array_equal(np.sort(starts << 16 | ends), np.sort(ends << 16 | starts)), piece.shape.name
        assert np.allclose([mesh.vertices.min(0), mesh.vertices.max(0)], [[-0.5], [0.5]]), piece.shape.name
        assert volume(mesh) > 0 and len(mesh.faces) < 3000, piece.shape.name


@pytest.mark.parametrize("seed", range(5))
def test_solids_have_their_true_volume_however_they_are_turned(seed):
    r, model = Dice(seed), Model()
    end = (r(-1, 1), r(-1, 1), r(-1, 1))
    with model.placed((r(-2, 2), r(-2, 2), r(-2, 2)), r(-3, 3), r(-3, 3), r(-3, 3)):
        model.box((1, 0), 2, (0, 3))
        model.rod((0, 0, 0), end, 0.5)
        model.lathe([(1, 1), (1, 0), (0.5, 0), (0.5, 0.5)], sides=4)
        model.sheet(r.noise(7), np.arange(7.0), np.array([[0], [2]]), (0.1, 0, 0))
    assert volume(model.mesh()) == pytest.approx(6 + np.linalg.norm(end) + 3.5 + 1.2)


@pytest.mark.parametrize(
    ("kind", "smallest", "largest"),
    [
        ("dining_chair", (0.38, 0.38, 0.68), (0.9, 0.75, 1.2)),
        ("sofa", (0.7, 1.2, 0.55), (1.25, 3.0, 1.2)),
        ("double_bed", (1.85, 1.3, 0.25), (2.45, 2.5, 1.55)),
        ("desk", (0.5, 0.85, 0.7), (0.95, 2.2, 1.6)),
        ("toilet", (0.48, 0.33, 0.37), (0.8, 0.55, 0.95)),
        ("door", (0.04, 0.65, 1.95), (0.15, 1.05, 2.2)),
    ],
)
def test_sizes_are_those_of_real_furniture(by_kind, kind, smallest, largest):
    sizes = np.array([piece.size for piece in by_kind[kind]])
    assert (sizes >= smallest).all() and (sizes <= largest).all()


@pytest.mark.parametrize("kind", ["dining_chair", "office_chair", "armchair", "sofa"])
def test_seats_have_their_back_at_minus_x(by_kind, kind):
    for piece in by_kind[kind]:
        vertices = piece.shape.mesh.vertices
        assert vertices[vertices[:, 2] > 0.45, 0].min() < -0.1, piece.shape.name


def test_tables_and_cabinets_offer_tops_that_lie_on_them(library):
    for piece in library:
        if piece.shape.label in ("table", "desk", "cabinet", "counter"):
            assert len(piece.tops), piece.shape.name
            for version in (piece, mirrored(piece)):
                for x0, y0, x1, y1, z in version.tops:
                    assert x0 < x1 and y0 < y1
                    heights = level_faces_under(version, (x0 + x1) / 2, (y0 + y1) / 2)
                    assert np.abs(heights - z).min() < 1e-4, version.shape.name


def test_corner_desks_come_in_both_hands(by_kind):
    assert {np.sign(piece.tops[1, [1, 3]].sum()) for piece in by_kind["corner_desk"]} == {-1, 1}


def test_simplifying_meets_the_budget_and_keeps_thin_parts():
    model = Model()
    model.lathe([(0.01, z) for z in np.linspace(0, 0.7, 100)], sides=32)
    model.lathe([(radius, 0.7) for radius in np.linspace(0.02, 0.5, 40)] + [(0.5, 0.72)], sides=64)
    simple = simplify(model.mesh(), 500)
    leg = simple.vertices[simple.faces][:, :, 2].mean(1) < 0.6
    assert len(simple.faces) <= 500
    assert np.linalg.norm(area_normals(simple)[leg], axis=1).sum() > 0.7 * 2 * np.pi * 0.01 * 0.6
    assert volume(simple) == pytest.approx(volume(model.mesh()), rel=0.15)


def test_catalog_models_are_turned_and_sized(catalog):
    pieces = read_catalog(catalog)
    assert [piece.shape.name for piece in pieces] == sorted(TABLES)
    for piece in pieces:
        vertices = piece.shape.mesh.vertices
        assert piece.size == pytest.approx((0.8, 1.6, 0.75), abs=1e-3)
        assert piece.tops[0] == pytest.approx((-0.5, -0.5, 0.5, 0.5, 0.5), abs=1e-3)
        assert (vertices[vertices[:, 2] < 0, :2] > 0.35).all()
        assert volume(piece.shape.mesh) > 0 and volume(mirrored(piece).shape.mesh) > 0


def test_a_pack_gives_the_folders_models(catalog):
    (catalog / "furniture.pack").write_text("mine")
    write_pack(catalog, catalog / "furniture.pack")
    assert (catalog / "kept_1/furniture.pack").read_text() == "mine"
    for packed, read in zip(read_pack(catalog / "furniture.pack"), read_catalog(catalog), strict=True):
        assert (packed.shape.name, packed.shape.label, packed.kind) == (read.shape.name, read.shape.label, read.kind)
        assert np.allclose(packed.shape.mesh.vertices, read.shape.mesh.vertices, atol=1e-4)
        assert np.array_equal(packed.shape.mesh.faces, read.shape.mesh.faces)
        assert np.array_equal(packed.size, read.size) and np.array_equal(packed.tops, read.tops)


def test_one_model_in_six_is_held_out(catalog):
    train, test = (
        {piece.shape.name.removesuffix("/mirrored") for piece in build_library(catalog, split)} & set(TABLES)
        for split in ("train", "test")
    )
    assert len(test) == 2 and train == set(TABLES) - test


def test_bad_input_is_named(tmp_path):
    with pytest.raises(InputError, match="'val'"):
        build_library(split="val")
    with pytest.raises(InputError, match="sweethome3d-furniture"):
        build_library(tmp_path)
    with pytest.raises(InputError, match="missing"):
        build_library(tmp_path / "missing")
    (tmp_path / "cut.sh3f").write_bytes(b"PK")
    with pytest.raises(InputError, match=r"cut\.sh3f"):
        build_library(tmp_path)


def test_every_model_that_needs_its_own_credit_has_it():
    credits = (Path(__file__).parents[2] / "docs" / "credits.md").read_text()
    for model in KIND_OF_MODEL:
        source, name = model.split("#")
        assert (name if source == "Blend Swap CC-BY" else source) in credits
    (row,) = [line for line in credits.splitlines() if "Gnanasaireddy" in line]  # CC BY, in the CC-0 library
    assert all(word in row for word in ("winchesterArmchair", "winchesterSofa", "CC BY 3.0"))
