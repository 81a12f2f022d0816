"""Steady ESS a second of the default sampler, beside hopsy and volesti on the same body."""

import math
import sys

import harness
import problems
from peers import Setting, hopsy_source, volesti_source

import hnr

TITLES = {
    "e_coli_core": "e_coli_core, 24-d",
    "simplex": "Simplex, 100-d",
    "cube": "Rotated cube, 100-d",
    "random": "400 random facets, 100-d",
    "iJO1366": "iJO1366, 582-d",
    "iJO1366_rotated": "iJO1366, rotated",
    "orthant": "Gaussian on the orthant, 100-d",
}
# The winners of --search, each with the draws that it needs for one effective draw. The random body
# has the cube's, and hopsy on the rotated iJO1366 has the usual thinning of n^2 / 6.
BEST = {
    "e_coli_core": {
        "hopsy": (Setting("coordinate", 192), 3),
        "volesti": (Setting("billiard", 2, 4.9), 4),
    },
    "simplex": {
        "hopsy": (Setting("billiard", 1, 15), 8),
        "volesti": (Setting("billiard", 2, 10), 5),
    },
    "cube": {
        "hopsy": (Setting("billiard", 1, 15), 4),
        "volesti": (Setting("billiard", 1, 15), 4),
    },
    "random": {
        "hopsy": (Setting("billiard", 1, 15), 4),
        "volesti": (Setting("billiard", 1, 15), 4),
    },
    "iJO1366": {
        "hopsy": (Setting("coordinate", 4000), 9),
        "volesti": (Setting("billiard", 1, 36), 9),
    },
    "iJO1366_rotated": {
        "hopsy": (Setting("coordinate", 56_000), 9),
        "volesti": (Setting("billiard", 1, 36), 9),
    },
    "orthant": {
        "hopsy": (Setting("gaussian_gibbs", 1), 2),
        "volesti": (Setting("gaussian_coordinate", 100), 3.5),
    },
}
# The least of many estimates falls with their noise, so every side is scored on a like ESS.
ESS = {"iJO1366": 800, "iJO1366_rotated": 800}
USUAL_ESS = 4000
SLOW = {("iJO1366_rotated", "hopsy"): 250}  # the ESS for the runs that need --slow


def problem(args, name):
    return problems.orthant(100) if name == "orthant" else (problems.isotropic(args, name), None)


def peer_source(args, peer, body, gaussian, setting):
    if peer == "hopsy":
        return hopsy_source(body, gaussian, setting)
    return volesti_source(args.volesti, body, gaussian, setting)


def peers_for(args, name):
    able = {"hopsy": args.peers, "volesti": args.peers and args.volesti}
    return [peer for peer in able if able[peer] and (args.slow or (name, peer) not in SLOW)]


def candidates(peer, n, gaussian):
    """Return the settings that --search tries."""
    if gaussian and peer == "hopsy":
        return [Setting("gaussian_gibbs", thin) for thin in (1, 2)]
    if gaussian:
        return [Setting("gaussian_hmc", 1, length) for length in (1.5, 2.2, 3.1)] + [
            Setting("gaussian_coordinate", thin) for thin in (n // 2, n, 2 * n, 5 * n)
        ]
    lengths = [round(share * math.sqrt(n), 1) for share in (0.7, 1, 1.5, 2.2, 3.3)]
    flights = [Setting("billiard", thin, length) for length in lengths for thin in (1, 2)]
    if peer == "volesti":
        return flights
    return flights[::2] + [Setting("coordinate", n * n // share) for share in (24, 12, 6, 3)]


def search(args, name):
    body, gaussian = problem(args, name)
    goal = ESS.get(name, USUAL_ESS) // 2
    for peer in peers_for(args, name):
        for setting in candidates(peer, body.dim, gaussian):
            source = peer_source(args, peer, body, gaussian, setting)
            pilot, seconds = source(goal)
            each = min(goal / harness.least_ess(pilot), args.search / seconds)
            draws, seconds = source(round(goal * max(each, 1)))
            score = harness.Score.of(body, gaussian, draws, seconds)
            harness.row(TITLES[name], peer, setting, f"{draws.shape[1] / score.ess:.1f}", score)


def compare(args, name):
    body, gaussian = problem(args, name)
    goal = ESS.get(name, USUAL_ESS)
    sampler = hnr.Sampler(body, problems.target(gaussian), rng=0, workers=1)
    entries = {"hnr": (harness.hnr_source(sampler), round(1.5 * goal))}
    for peer in peers_for(args, name):
        setting, each = BEST[name][peer]
        draws = round(each * SLOW.get((name, peer), goal))
        entries[peer] = peer_source(args, peer, body, gaussian, setting), draws
    scores = harness.race(body, gaussian, entries)
    peers = [scores.get(peer) for peer in ("hopsy", "volesti")]
    ratios = [peer and harness.ratio(scores["hnr"].rate / peer.rate) for peer in peers]
    harness.row(TITLES[name], f"{len(body.b):,}", sampler.walk, scores["hnr"], *peers, *ratios)
    return {side: score.rate for side, score in scores.items()}


def plot(rates, path):
    """Draw each sampler's ESS a second as a share of hnr's, with the figure beside each bar."""
    from matplotlib.figure import Figure

    colours = {"hnr": "#1f6fb2", "volesti": "#8c8c8c", "hopsy": "#c9a15a"}
    figure = Figure(figsize=(7.5, 0.85 * len(rates) + 0.8), layout="constrained")
    axes = figure.subplots()
    for line, measured in enumerate(rates.values()):
        for slot, (side, colour) in enumerate(colours.items()):
            if side in measured:
                share = measured[side] / measured["hnr"]
                label = f"{side} {harness.number(measured[side])}"
                label += f"  (hnr is {harness.ratio(1 / share)} as fast)" if slot else ""
                bar = axes.barh(line + 0.27 * (slot - 1), share, 0.25, color=colour)
                axes.bar_label(bar, [label], padding=4, fontsize=9)
    axes.set_yticks(range(len(rates)), [TITLES[name].replace(", ", ",\n") for name in rates])
    axes.set(xticks=[], xlim=(0, 1.22), ylim=(len(rates) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.set_title("Effective draws a second, one core", loc="left")
    figure.savefig(path, dpi=130)


def main():
    args = harness.options(
        __doc__,
        TITLES,
        plot={"metavar": "PNG", "help": "also draw the headline plot"},
        search={"type": float, "metavar": "SECONDS", "help": "try peers' settings, this long each"},
    )
    if args.search:
        harness.header("Body", "Peer", "Setting", "Draws to an ESS", "ESS/s")
        for name in args.lines:
            search(args, name)
        return
    harness.header("Body", "Rows", "Walk", "hnr", "hopsy", "volesti", "Over hopsy", "Over volesti")
    rates = {name: compare(args, name) for name in args.lines}
    if args.plot:
        plot(rates, args.plot)
        print(f"wrote {args.plot}", file=sys.stderr)


if __name__ == "__main__":
    main()
