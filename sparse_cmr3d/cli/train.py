"""``sparse-cmr3d train``."""

from sparse_cmr3d.cli.overrides import settings_parser
from sparse_cmr3d.errors import InputError


def run(arguments: list[str]) -> int:
    parser = settings_parser("train", "Train a model, then score it.", "config")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep, as in seed=0,1,2")
    parser.add_argument("--cfg", action="store_true", help="print the config, and stop")
    options = parser.parse_intermixed_args(arguments)
    if options.cfg and options.multirun:
        raise InputError("--cfg prints the config of one run: leave out --multirun")
    if options.cfg and "job" in options.overrides:  # Hydra's spelling, --cfg job
        options.overrides.remove("job")

    from omegaconf import OmegaConf

    from sparse_cmr3d.reports.console import console
    from sparse_cmr3d.runtime.devices import find_device
    from sparse_cmr3d.runtime.distributed import joined
    from sparse_cmr3d.training.configure import configure
    from sparse_cmr3d.training.sweep import sweep
    from sparse_cmr3d.training.train import train

    single = [text for text in options.overrides if text.startswith("device=")]
    config = configure(single if options.multirun else options.overrides, options.config_dir)
    if options.cfg:
        print(OmegaConf.to_yaml(config), end="")
        return 0
    with joined(find_device(config.device)):
        if options.multirun or ("sweep" in config and not config.resume):
            console().print(sweep(options.overrides, options.config_dir))
        else:
            train(config)
    return 0
