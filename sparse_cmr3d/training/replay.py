"""What a safe fine-tune trains on: the user's scenes, completed, among simulated rooms."""

from dataclasses import replace

import numpy as np
import torch
from omegaconf import DictConfig

from sparse_cmr3d.config.build import build
from sparse_cmr3d.data.classes import match_classes
from sparse_cmr3d.data.scene import Scene, Scenes
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.reports.style import plural
from sparse_cmr3d.structures.names import find_class
from sparse_cmr3d.training.completion import Completion, indices


class Replay(Scenes):
    """One epoch. The rooms keep alive what the starting model knows, and the scenes lack."""

    def __init__(
        self, own: Scenes, start: ModelFile, settings: DictConfig, device: torch.device
    ) -> None:
        self.own, self.start = own, start
        kept = start.classes if settings.keep_classes else ()
        added = tuple(name for name in own.classes if find_class(name, kept) is None)
        self.classes, self.oriented = kept + added, start.oriented or own.oriented
        completion = Completion(own, start, self.classes, settings.headings == "model", device)
        self.completed = [completion(own[index]) for index in range(len(own))]

        self.room_count = round(settings.scenes * settings.replay)
        self.own_count = len(own) * max(1, round((settings.scenes - self.room_count) / len(own)))
        keywords = {"train_rooms": settings.scenes, "oriented": self.oriented}
        self.rooms, self.held_out_rooms = max(
            (
                [
                    build("finetune.rooms", settings.rooms, split=split, classes=names, **keywords)
                    for split in ("train", "val")
                ]
                for names in ("all", "scannet")
            ),
            key=lambda splits: len(set(splits[0].classes) & set(self.classes)),
        )
        self.of_rooms = indices(match_classes(self.rooms.classes, self.classes))
        self.description = (
            f"Fine-tuning on {self.own_count:,} draws of {plural(len(own), 'scene')} and "
            f"{self.room_count:,} simulated rooms an epoch. "
            f"Classes kept: {len(kept)}; added: {', '.join(added) or 'none'}"
        )
        taught = {self.classes[label] for each in self.completed for label in each.labels}
        if untaught := [name for name in added if name not in taught]:
            self.description += f". No training scene has: {', '.join(untaught)}"

    def __len__(self) -> int:
        return self.own_count + self.room_count

    def __getitem__(self, index: int) -> Scene:
        if index >= self.own_count:
            return self._relabelled(self.rooms[index - self.own_count])
        place = index % len(self.own)
        return self.completed[place].drawn(self.own[place], np.random.default_rng(index))

    def mean_sizes(self) -> np.ndarray:
        """The starting model's, which its weights were fitted to, and the new classes' own."""
        known = self.start.architecture["mean_sizes"]
        sizes = dict(zip(self.own.classes, self.own.mean_sizes().tolist(), strict=True))
        sizes |= zip(self.start.classes, known, strict=True)
        return np.array([sizes[name] for name in self.classes])

    def _relabelled(self, room: Scene) -> Scene:
        """In the model's classes. Objects of any other are background."""
        labels = self.of_rooms[room.labels]
        return replace(room, labels=labels).keeping(labels >= 0)
