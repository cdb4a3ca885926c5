"""Results as JSON, a Markdown table, and a plot for each group of cases."""

import json
from statistics import geometric_mean


def ratios(result):
    """Each side's speed over the baseline's."""
    sides = result["sides"]
    if result["baseline"] not in sides:
        return {}
    base = sides[result["baseline"]]["seconds"]
    return {name: base / side["seconds"] for name, side in sides.items() if name != result["baseline"]}


def means(results):
    """A result for each family, whose times are the geometric means of those of the sides that all its cases have."""
    families = {}
    for result in results:
        if result["family"] and result["sides"]:
            families.setdefault(result["family"], []).append(result)
    for name, members in families.items():
        sides = {
            side: {"seconds": geometric_mean(member["sides"][side]["seconds"] for member in members)}
            for side in members[0]["sides"]
            if all(side in member["sides"] for member in members)
        }
        errors = [error for member in members for error in member["errors"]]
        yield members[0] | {"name": f"{name}/mean of {len(members)}", "sides": sides, "errors": errors, "mean": True}


def duration(side):
    if not side:
        return ""
    seconds = side["seconds"]
    return f"{seconds * 1e6:.3g} µs" if seconds < 1e-3 else f"{seconds * 1e3:.4g} ms"


def cells(result):
    sides, found, target = result["sides"], ratios(result), result["target"]
    own = found.pop("tessera", None)
    notes = [side["note"] for side in sides.values() if side.get("note")]
    if result["errors"]:
        notes.append("FAILED")
    elif sides and "mean" not in result and sum(bool(side.get("checksum")) for side in sides.values()) < 2:
        notes.append("not compared with another result")
    if own and target and own < target and ("mean" in result or not result["family"]):
        notes.append("below target")
    notes += [f"{label} skipped" for label in result["skipped"]]
    return [
        result["name"],
        duration(sides.get("tessera")),
        f"{result['baseline']} {duration(sides.get(result['baseline']))}",
        f"{own:.2f}" if own else "",
        f"{target:g}" if target else "",
        ", ".join(f"{name} {ratio:.2f}" for name, ratio in found.items()),
        "; ".join(notes),
    ]


def line(result):
    return "{:<36} {:>10}  {:<22} {:>5} {:>5}  {}  {}".format(*cells(result)).rstrip()


def table(results):
    rows = [["Case", "Tessera", "Baseline", "Ratio", "Target", "Peers' ratios", "Notes"], ["---"] * 7]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows + [cells(result) for result in results])


def plot(results, file):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.2 + 0.22 * len(results)), layout="constrained")
    axes = figure.subplots()
    found = [ratios(result) for result in results]
    rows = range(len(results))
    axes.barh(rows, [row.get("tessera", 0) for row in found], color="#a6c8e6", label="tessera")
    targets = [result["target"] or float("nan") for result in results]
    axes.plot(targets, rows, "k|", markersize=11, label="target")
    for name in sorted({name for row in found for name in row} - {"tessera"}):
        axes.plot([row.get(name, float("nan")) for row in found], rows, "o", markersize=4, label=name)
    axes.axvline(1, color="grey", linewidth=0.6)
    axes.set_yticks(rows, [result["name"] for result in results], fontsize=8)
    axes.set(ylim=(len(results) - 0.4, -0.6), xlabel="speed over the baseline's")
    figure.legend(loc="outside upper center", ncols=6, fontsize=8)
    figure.savefig(file, dpi=100)


def plot_scaling(results, file):
    """The sides of these cases are named by their rank counts."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.6), layout="constrained")
    panels = dict(zip(("strong", "weak"), figure.subplots(1, 2), strict=True))
    counts = sorted({int(side) for result in results for side in result["sides"]})
    for result in results:
        _, kind, problem = result["name"].split("/")
        found = {"1": 1} | ratios(result)
        panels[kind].plot(list(map(int, found)), list(found.values()), "o-", markersize=4, label=problem)
    for kind, axes in panels.items():
        axes.plot(counts, counts if kind == "strong" else [1] * len(counts), ":", color="grey", label="ideal")
        axes.set(title=f"{kind.capitalize()} scaling", xlabel="ranks", xscale="log")
        axes.set_xticks(counts, counts)
    panels["strong"].set(ylabel="speed over one rank's", yscale="log")
    panels["strong"].set_yticks(counts, counts)
    panels["strong"].legend(fontsize=8)
    panels["weak"].set(ylabel="one rank's time over this time", ylim=(0, None))
    for axes in panels.values():
        axes.minorticks_off()
    figure.savefig(file, dpi=100)


def save(results, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")


def write(results, folder):
    save(results, folder)
    results = [*results, *means(results)]
    (folder / "results.md").write_text(table(results), encoding="utf-8")
    groups = {}
    for result in filter(ratios, results):
        groups.setdefault(result["name"].split("/")[0], []).append(result)
    try:
        for group, members in groups.items():
            (plot_scaling if group == "scaling" else plot)(members, folder / f"{group}.png")
    except ImportError:
        print("There is no plot without matplotlib; --report draws it on another machine")
    print(f"Results are in {folder}")
