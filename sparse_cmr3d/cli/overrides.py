"""The command line of the tools that take ``key=value`` settings."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib.resources import files
from pathlib import Path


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
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="your own config groups")
    return parser
