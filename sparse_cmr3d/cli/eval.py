"""``sparse-cmr3d eval``."""

from functools import partial

from sparse_cmr3d.cli.overrides import parse_with_hydra
from sparse_cmr3d.errors import InputError


def run(arguments: list[str]) -> int:
    purpose = "Score a model, or saved predictions, on a dataset."
    options = parse_with_hydra("eval", purpose, "eval", arguments)
    changes = [text for text in options.overrides if text.startswith(("model.", "backbone."))]
    rest = [text for text in options.overrides if text not in changes]
    for text in rest:
        if text.startswith(("model=", "backbone=", "input.")):
            raise InputError(f"{text}: the architecture and its input come from the model file")
        if text.startswith(("experiment=", "recipe=", "seeds=")):
            raise InputError(f"{text} is for training: name the data to score, as in data=rooms")

    from sparse_cmr3d.config.compose import Source
    from sparse_cmr3d.config.launch import launch
    from sparse_cmr3d.config.overrides import for_hydra
    from sparse_cmr3d.training.score import score

    protocol_given = any(text.startswith("protocol") for text in rest)
    launch(
        partial(score, changes=changes, protocol_given=protocol_given),
        Source(options.config_name, options.config_dir),
        for_hydra(rest),
        options.show + ["--multirun"] * options.multirun,
    )
    return 0
