"""The options of the tools that run a model on scans."""

from argparse import ArgumentParser, Namespace

from sparse_cmr3d.errors import check_fraction
from sparse_cmr3d.structures.frame import FREE, UNITS, UPS, parse_units


def parse_with_scan_options(parser: ArgumentParser, arguments: list[str]) -> Namespace:
    add = parser.add_argument
    add("--checkpoint", default="pretrained", metavar="FILE", help="default: the built-in model")
    add("--threshold", type=float, metavar="T", help="least score, 0 to 1; default: the model's")
    add("--up", choices=UPS, help="the axis that points up; default: estimated")
    add("--units", help=f"{', '.join(UNITS)}, metres to a unit, or {FREE}; default: estimated")
    add("--columns", type=int, metavar="N", help="the floats to a point in a raw .bin file")
    add("--device", default="auto", help="cpu, cuda, cuda:1, ...; default: a GPU if there is one")
    # argparse would take the value of `--up -y` for an option.
    joined = "\0".join(arguments).replace("--up\0-", "--up=-")
    options = parser.parse_intermixed_args(joined.split("\0") if arguments else [])
    if options.threshold is not None:
        check_fraction(options.threshold, "--threshold")
    if options.units is not None:
        options.units = parse_units(options.units)
    return options
