"""The commands and their options. This imports nothing heavy, so that --help is quick."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from hnr import __version__

DEFAULT_DRAWS = 1000
POLYTOPE = "a polytope: .ine, .mps, .lp, .npz, or a COBRA .json, .xml or .mat; also gzipped"


def one_line(text: str) -> str:
    """Return `text` with no breaks, and no control codes for a terminal to obey."""
    return "".join(c if c.isprintable() else "?" for c in " ".join(text.split()))


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"hnr: error: {one_line(message)} (see {self.prog} --help)\n")


def _whole(least: int) -> Callable[[str], int]:
    """Return a parser of integers from `least` up, which may be written as 1e6."""

    def whole(text: str) -> int:
        with suppress(ValueError):
            number = int(text) if text.isdecimal() else float(text)
            if number >= least and number % 1 == 0:
                return int(number)
        raise ArgumentTypeError(f"must be a whole number of at least {least}, not {text!r}")

    return whole


def build_parser() -> ArgumentParser:
    """Return the parser of the whole command line."""
    parser = _Parser(prog="hnr", description="Random points from convex bodies.")
    parser.add_argument("--version", action="version", version=f"hnr {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, file: str = POLYTOPE) -> ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        sub.add_argument("file", metavar="FILE", help=file)
        sub.add_argument("-q", "--quiet", action="store_true", help="show no progress or summary")
        return sub

    _add_sample(command("sample", "draw points from a polytope"))
    command("info", "print a polytope's size, dimension and boundedness")
    _add_round(command("round", "put a polytope in isotropic position"))
    _add_volume(command("volume", "estimate a polytope's volume, or its mass under a normal law"))
    _add_fit(command("fit", "fit a log-concave law to a column of numbers", "a CSV file"))
    return parser


def _add_output(parser: ArgumentParser, formats: str) -> None:
    text = f"{formats}; without it, the first goes to standard output"
    parser.add_argument(
        "-o", "--output", type=lambda path: None if path == "-" else path, metavar="OUT", help=text
    )


def _add_plot(parser: ArgumentParser, subject: str) -> None:
    parser.add_argument("--plot", metavar="IMAGE", help=f"plot {subject} to a .png, .pdf or .svg")


def _add_law(parser: ArgumentParser) -> None:
    """Add the options of every command that walks."""
    add = parser.add_argument
    add("--seed", type=_whole(0), metavar="S", help="fixes the result, whatever --workers is")
    add("--workers", type=_whole(1), metavar="N", help="threads (default: as many as help)")
    group = parser.add_argument_group(
        "normal law, in place of the uniform one",
        "Each takes a number, a list such as --mean=-1,2, or a .npy or text file of numbers.",
    )
    group.add_argument("--mean", help="its mean (default: 0)")
    group.add_argument("--cov", help="its covariance: a scalar, diagonal or matrix (default: 1)")


def _add_sample(parser: ArgumentParser) -> None:
    amount = parser.add_mutually_exclusive_group().add_argument
    counted: dict[str, Any] = {"type": _whole(1), "metavar": "N"}
    amount("-n", "--draws", **counted, help=f"the number of draws (default: {DEFAULT_DRAWS})")
    amount("--ess", **counted, help="run until every variable has this effective sample size")
    _add_output(parser, ".csv, .npy or .npz")
    _add_plot(parser, "marginals and pairs")
    add = parser.add_argument
    add("--show", metavar="NAME", action="append", help="a variable to plot; may be repeated")
    add("--checkpoint", metavar="PATH", help="save progress here, and resume from it if it exists")
    _add_law(parser)
    tuning = parser.add_argument_group("tuning, which the defaults make needless").add_argument
    tuning("--walk", default="auto", help="auto, billiard, coordinate, hit_and_run or ball")
    tuning("--chains", **counted, help="the number of chains")
    tuning("--thin", **counted, help="steps of each chain between draws")
    tuning(
        "--warmup", type=_whole(0), metavar="N", help="steps of each chain before its first draw"
    )


def _add_round(parser: ArgumentParser) -> None:
    _add_output(parser, ".ine or .npz")
    _add_law(parser)


def _add_volume(parser: ArgumentParser) -> None:
    text = "the relative standard error to reach (default: %(default)s)"
    parser.add_argument("--rtol", type=float, default=0.05, help=text)
    _add_law(parser)


def _add_fit(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-c", "--column", help="its name, or position from 1 (default: the first with data)")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , where the file is ambiguous")
    add("-k", "--components", type=_whole(1), default=1, metavar="K", help="fit a mixture of K")
    add("--discrete", action="store_true", help="fit a law on the integers")
    add("--method", choices=["robust", "mle", "dks"], default="robust", help="(default: robust)")
    add("--eps", type=float, help="the accuracy of the method dks")
    _add_output(parser, ".csv, .json, .npy or .npz")
    _add_plot(parser, "the fit over the data")
