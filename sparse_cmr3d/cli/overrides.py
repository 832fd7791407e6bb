"""The command line of the tools that take ``key=value`` settings."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from importlib.resources import files
from pathlib import Path

from sparse_cmr3d.errors import InputError


def settings_parser(tool: str, description: str, config: str) -> ArgumentParser:
    """Its help ends with the config file, whose comments explain each setting."""
    defaults = files("sparse_cmr3d.conf").joinpath(f"{config}.yaml").read_text()
    parser = ArgumentParser(
        f"sparse-cmr3d {tool}",
        description=description,
        epilog=defaults.replace("%", "%%"),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    folder = "--config-dir", "-cd", "--config-path", "-cp"
    parser.add_argument(*folder, type=Path, metavar="DIR", help="your own configs")
    return parser


def parse_with_hydra(tool: str, description: str, config: str, arguments: list[str]) -> Namespace:
    """Adds Hydra's flags. ``show`` lists those that ask it to print something and stop."""
    parser = settings_parser(tool, description, config)
    add = parser.add_argument
    add("--config-name", "-cn", default=config, metavar="NAME", help="your own primary config")
    add("--multirun", "-m", action="store_true", help="sweep, as in seed=0,1,2")
    add("--cfg", "-c", nargs="?", const="job", metavar="job|hydra|all", help="print the config")
    add("--resolve", action="store_true", help="with --cfg: resolve its references")
    add("--package", "-p", metavar="KEY", help="with --cfg: print this node alone")
    topics = "all", "config", "defaults", "defaults-tree", "plugins", "searchpath"
    add("--info", "-i", nargs="?", const="all", choices=topics, help="print what Hydra knows")
    options = parser.parse_intermixed_args(arguments)
    if options.cfg not in (None, "job", "hydra", "all"):
        options.overrides, options.cfg = [options.cfg, *options.overrides], "job"
    if options.multirun + bool(options.cfg) + bool(options.info) > 1:
        raise InputError("--cfg and --info describe one run: give one, and leave out --multirun")
    if (options.resolve or options.package) and not options.cfg:
        raise InputError("--resolve and --package go with --cfg")
    values = {"cfg": options.cfg, "package": options.package, "info": options.info}
    options.show = [f"--{name}={value}" for name, value in values.items() if value]
    options.show += ["--resolve"] * options.resolve
    return options
