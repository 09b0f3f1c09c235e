"""What a training run is told: the settings of a YAML recipe."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from pointscene_core.errors import InputError, Setting
from pointscene_core.models.settings import check_numbers, require, updated

LENGTHS = ("steps", "minutes", "epochs")


@dataclass(frozen=True)
class Source:
    """A data set's folder, and its share of each batch."""

    path: str
    share: float = 1.0

    def __post_init__(self) -> None:
        check_numbers(self, "data.sources.", positive="share")


@dataclass(frozen=True)
class Data:
    sources: tuple[Source, ...] = ()
    validation: str | None = None
    points: int = 49_152  # kept of each room
    thin: bool = True  # thin denser rooms as the parser does
    objects: int = 64  # kept of each room, largest first
    balance: float = 0.0  # from 0 to 1: how much more often rooms with rare classes are drawn
    follow: int = 0  # if not 0, take in rooms as they are written, and hold this many of the newest

    def __post_init__(self) -> None:
        check_numbers(self, "data.", positive="points objects", shares="balance")


@dataclass(frozen=True)
class Augmentation:
    """Rooms are always mirrored half of the time."""

    turn_step: float = 90.0  # degrees: rooms are turned by a multiple of this,
    turn_jitter: float = 2.0  # plus up to this much,
    any_turn: float = 0.25  # or, in this share of cases, by any angle
    scale: float = 0.06
    shift: float = 0.5  # metres, in plan
    lift: float = 0.02  # metres: the error of the floor's height
    tilt: float = 0.4  # degrees: the error of the up direction
    elastic: tuple[tuple[float, float], ...] = ()  # (granularity, magnitude) of each distortion
    axis_aligned: bool = False  # replace boxes by their enclosing axis-aligned ones

    def __post_init__(self) -> None:
        require(self.turn_step, "augmentation.turn_step must be positive: 360 leaves rooms unturned")
        check_numbers(self, "augmentation.", positive="elastic", shares="any_turn scale")


@dataclass(frozen=True)
class Optimiser:
    rate: float = 2e-3
    decoder_rate: float | None = None  # PQ-Transformer's decoder and projections
    class_rate: float | None = None  # the layers that put out classes
    final_rate: float = 0.0
    weight_decay: float = 0.05
    betas: tuple[float, float] = (0.9, 0.98)
    muon: bool = True  # orthogonalise the updates of hidden layers; else AdamW throughout
    clip: float = 5.0
    warm_up: float = 0.02  # share of the run
    decay: str = "linear"  # over the last 70% of the run; or "cosine", over all that follows the warm-up

    def __post_init__(self) -> None:
        check_numbers(self, "optimiser.", positive="rate decoder_rate class_rate clip", shares="warm_up")
        require(max(self.betas) < 1, "optimiser.betas must be under 1")
        require(self.decay in ("linear", "cosine"), f"optimiser.decay is linear or cosine, not {self.decay!r}")


@dataclass(frozen=True)
class Recipe:
    """The run lasts for one of `steps`, `minutes` or `epochs`. `network` changes fields of the preset."""

    preset: str = "compact"
    network: dict[str, Any] = field(default_factory=dict)
    classes: tuple[str, ...] | None = None  # else those of the data
    init: str | None = None  # a folder of weights to start from, or "shipped"
    keep_norms: bool = False  # with `init`: leave BatchNorm's statistics as they are
    shape_model: str | None = None  # for DOCTR: the folder of its shape model
    steps: int | None = None
    minutes: float | None = None
    epochs: int | None = None
    batch: int = 32  # for each process
    seed: int = 0
    checkpoint_minutes: float = 5.0
    data: Data = field(default_factory=Data)
    augmentation: Augmentation = field(default_factory=Augmentation)
    optimiser: Optimiser = field(default_factory=Optimiser)

    def __post_init__(self) -> None:
        check_numbers(self, "", positive="steps minutes epochs batch")
        require(self.seed < 2**63, "seed must be under 2^63")
        require(len(set(self.classes or ())) == len(self.classes or ()), "classes names a class twice")


# A GPU's batch would take half a minute a step, and two rooms' statistics would unsettle trained weights.
CPU_DEFAULTS = Recipe(batch=2, keep_norms=True, optimiser=Optimiser(rate=5e-4))


def read_recipe(path: Path | None, overrides: dict[str, Any], on_gpu: bool) -> Recipe:
    """The defaults, changed by a file and then by `overrides`."""
    defaults = Recipe() if on_gpu else CPU_DEFAULTS
    recipe = _changed(_from_file(path, defaults) if path else defaults, overrides)
    if sum(getattr(recipe, length) is not None for length in LENGTHS) != 1:
        raise InputError("give the run one positive length: steps, minutes or epochs")
    if not recipe.data.sources:
        raise InputError("no training data: give ", Setting("data"), ", or data.sources in the recipe")
    return recipe


def _changed(recipe: Recipe, values: Any) -> Recipe:
    """A length among `values` replaces the recipe's, whatever its unit."""
    if isinstance(values, dict) and values.keys() & set(LENGTHS):
        recipe = replace(recipe, steps=None, minutes=None, epochs=None)
    return updated(recipe, values)


def _from_file(path: Path, defaults: Recipe, depth: int = 0) -> Recipe:
    """A file may start from another, which `extends` names relative to it."""
    try:
        values = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if depth > 8:
        raise InputError(f"{path} extends itself")
    base = values.pop("extends", None) if isinstance(values, dict) else None
    return _changed(_from_file(path.parent / str(base), defaults, depth + 1) if base else defaults, values)
