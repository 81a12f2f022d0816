"""What walk="auto" costs beside each explicit walk, from 2 dimensions to 100,000 rows."""

import harness
import problems
from harness import duration

import hnr

WALKS = "auto", "billiard", "coordinate", "hit_and_run", "ball"
DRAWS = 2000


def uniform(make, *sizes):
    return lambda: (make(*sizes), None)


LINES = {
    "triangle": ("Triangle", uniform(problems.simplex, 2)),
    "polygon": ("2-d, 100,000 rows", uniform(problems.tangents, 2, 100_000)),
    "simplex5": ("Simplex, 5-d", uniform(problems.simplex, 5)),
    "cube10": ("Rotated cube, 10-d", uniform(problems.cube, 10)),
    "cross10": ("Cross-polytope, 10-d", uniform(hnr.shapes.cross_polytope, 10)),
    "rows10": ("10-d, 100,000 rows", uniform(problems.tangents, 10, 100_000)),
    "rows30": ("30-d, 3,000 rows", uniform(problems.tangents, 30, 3000)),
    "box50": ("Box along the axes, 50-d", uniform(hnr.shapes.cube, 50)),
    "simplex50": ("Simplex, 50-d", uniform(problems.simplex, 50)),
    "orthant2": ("Gaussian on the orthant, 2-d", lambda: problems.orthant(2)),
    "orthant30": ("Gaussian on the orthant, 30-d", lambda: problems.orthant(30)),
    "tail30": ("Gaussian on x >= 8, 30-d", lambda: problems.orthant(30, 8)),
}


def run(name, walk):
    """Return the walk, its draws, and the seconds of its set-up and of those draws."""

    def set_up():
        body, gaussian = LINES[name][1]()
        return hnr.Sampler(body, problems.target(gaussian), walk=walk, rng=0)

    sampler, before = harness.best_of(set_up)
    trace, seconds = harness.best_of(lambda: sampler.run(DRAWS // sampler.chains))
    if seconds < 0.005:  # mostly the cost of a call, not of the walk
        seconds = harness.best_of(lambda: sampler.run(10 * trace.draws.shape[1]))[1] / 10
    return sampler.walk, trace.draws, before, seconds


def warm():
    import scipy.optimize  # noqa: F401

    hnr.sample(problems.simplex(2), 1)


def measure(args, name):
    title, make = LINES[name]
    body, gaussian = make()
    cells, steady, whole, chosen = [], {}, {}, None
    for walk in WALKS:
        try:
            with harness.interpreter(args.limit * (3 if walk == "auto" else 1)) as call:
                call(warm)
                (used, draws, before, seconds), _ = call(run, name, walk)
        except harness.UnfinishedError as error:
            cells.append(error)
            continue
        score = harness.Score.of(body, gaussian, draws, seconds)
        steady[walk], whole[walk] = 1 / score.rate, before + 1000 / score.rate
        chosen = used if walk == "auto" else chosen
        cells.append(f"{score}; {duration(whole[walk])}")
    ratios = [
        harness.ratio(costs.pop("auto") / min(costs.values())) if chosen and len(costs) > 1 else ""
        for costs in (steady, whole)
    ]
    harness.row(title, chosen, *cells, *ratios)


if __name__ == "__main__":
    limit = {"type": float, "default": 5, "help": "an explicit walk's CPU seconds"}
    arguments = harness.options(__doc__, LINES, limit=limit)
    harness.header("Body (ESS/s; set-up and 1,000 ESS)", "Chosen", *WALKS, "Steady", "Whole job")
    for line in arguments.lines:
        measure(arguments, line)
