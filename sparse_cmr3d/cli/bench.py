"""``sparse-cmr3d bench``."""

from sparse_cmr3d.cli.overrides import settings_parser


def run(arguments: list[str]) -> int:
    parser = settings_parser("bench", "Time backbones, models and operators.", "bench")
    options = parser.parse_intermixed_args(arguments)

    from sparse_cmr3d.bench.plan import Plan
    from sparse_cmr3d.bench.suites import run_suites

    return 0 if run_suites(Plan(options.overrides, options.config_dir)) else 1
