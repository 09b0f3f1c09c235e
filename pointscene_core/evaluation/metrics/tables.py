"""A report from `summary.summarise` as text."""

from collections.abc import Iterator
from typing import Any

from pointscene_core.evaluation.metrics.summary import FACING_DEGREES
from pointscene_core.evaluation.metrics.tops import TOP_TOLERANCE


def format_report(report: dict[str, Any]) -> str:
    sections = (_class_table(report), _findings(report), _calibration(report))
    return "\n\n".join(text for section in sections if (text := "\n".join(section)))


def _class_table(report: dict[str, Any]) -> Iterator[str]:
    means, counts = report.get("mAP", {}), report.get("objects", {})
    width = max(map(len, ["mAP", *counts])) + 1
    yield f"{'AP':{width}}{'objects':>8}" + "".join(f"{name:>10}" for name in means)
    for label, count in counts.items():
        scores = (report["AP"][name].get(label) for name in means)
        yield f"{label:{width}}{count:8}" + "".join(f"{'-':>10}" if s is None else f"{s:10.1f}" for s in scores)
    yield f"{'mAP':{width}}{sum(counts.values()):8}" + "".join(f"{score:10.1f}" for score in means.values())


def _findings(report: dict[str, Any]) -> Iterator[str]:
    yield f"{'Rooms':22}{report['rooms']}"
    if unknown := report.get("unknown_classes"):
        yield "Not scored, as the weights lack them: " + ", ".join(f"{n} {label}" for label, n in unknown.items())
    for name, key in (("Objects", "at_min_score"), ("Best cut-off", "at_best_F1")):
        point = report[key]
        yield f"{name:22}from score {point['score']:.2f}: " + ", ".join(
            f"{part} {point[part]:.1f}" for part in ("precision", "recall", "F1")
        )
    layouts = report.get("layout_F1", {})
    for name, key in (("Layout F1, walls", "walls"), ("Layout F1, polygons", "all")):
        if f"{key}_strict" in layouts:
            yield f"{name:22}strict {layouts[f'{key}_strict']:.1f}, authors' scorer {layouts[f'{key}_authors']:.1f}"
    for name, tally in report.get("graph", {}).items():
        if name == "kinds":
            yield f"{'Room kinds':22}{tally['F1']:.1f}% of {tally['true']}"
        else:
            counts = f"{tally['right']} right of {tally['predicted']} found and {tally['true']} true"
            yield f"{name.capitalize() + ' F1':22}{tally['F1']:.1f}: {counts}"
    if tops := report.get("tops"):
        share = f"{tops['right']:.1f}% of {tops['objects']} within {100 * TOP_TOLERANCE:.0f} cm"
        yield f"{'Support tops':22}{share}; {tops['with_surface']:.1f}% have a surface"
    if "collisions" in report:
        yield f"{'Collisions':22}{report['collisions']} box corners behind a wall"
    if facing := report.get("facing"):
        share = f"{facing['right']:.1f}% of {facing['objects']}"
        yield f"{'Facing':22}{share} chairs, sofas and beds within {FACING_DEGREES} degrees"
    if precision := report.get("mesh_precision"):
        yield f"{'Mesh precision':22}" + ", ".join(f"{name} {value:.1f}" for name, value in precision.items())
    if shapes := report.get("shape_chamfer"):
        yield f"{'Shape Chamfer':22}" + ", ".join(
            f"{name.replace('_', ' ')} {1000 * value:.1f} mm" for name, value in shapes.items() if name != "objects"
        )
    if any(name.startswith("LFD") for name in report.get("mAP", {})):
        yield "LFD is pointscene's own light-field distance, and is not comparable with published figures."


def _calibration(report: dict[str, Any]) -> Iterator[str]:
    if report["calibration"]:
        yield f"{'score':12}{'objects':>8}{'precision':>11}"
    for band in report["calibration"]:
        yield f"{band['from']:.1f} to {band['to']:.1f}  {band['objects']:8}{band['precision']:11.1f}"
