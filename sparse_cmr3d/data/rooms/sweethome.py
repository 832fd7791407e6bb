"""Make a folder for ``data.meshes`` from Debian's sweethome3d-furniture."""

import io
import re
import sys
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np

from sparse_cmr3d.data.reading import reading
from sparse_cmr3d.data.rooms.catalog.mesh_surface import sample_surface
from sparse_cmr3d.data.rooms.catalog.meshes import CLUTTER
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.runtime.files import replacing

INSTALLED = Path("/usr/share/sweethome3d/furniture")
# The catalogues whose terms allow derived works with credit alone. Any other is passed over.
CC_BY = "CC BY 3.0, https://creativecommons.org/licenses/by/3.0/"
CC_BY_US = "CC BY 3.0 US, https://creativecommons.org/licenses/by/3.0/us/"
LICENCES = {
    "BlendSwap-CC-0": "CC0, https://creativecommons.org/publicdomain/zero/1.0/",
    "BlendSwap-CC-BY": CC_BY,
    "KatorLegaz": CC_BY_US,
    "Reallusion": CC_BY_US,
    "Scopia": CC_BY,
}
# The first pattern found in a model's name decides its folder.
FOLDERS = (
    (None, r"deck chair|beach chair|relax|ryokan|baby|child|tennis|mezzanine|opened|trestles"),
    (None, r"armchair ottoman|changing table"),
    (None, r"pool lounge|corner (cab|bath)|upper|hanging l|pendant|ceiling|street|outdoor|wall"),
    (None, r"chandelier|camping|propane|remote|screen door|with screen"),
    (CLUTTER, r"wheelchair|table fan|ibook|abdominal"),
    ("night stand", r"bedside"),
    ("stool", r"stool"),
    ("dresser", r"dresser"),
    ("shelf", r"shelves"),
    ("lamp", r"lamp$"),
    ("television", r"^tv( 16:9)?$|imac"),
    ("plant", r"plant( box)?$|yucca|ficus|spathi|tulips|lily|orchids|flowers|cactus|bonsai"),
    ("stove", r"large stove"),
    ("bin", r"trash ?can|dustbin|recycling bin"),
    ("radiator", r"radiator"),
    ("washing machine", r"washing machine|dryer"),
    ("wardrobe", r"wardrobe"),
    ("tv stand", r"tv stand"),
    ("ottoman", r"ottoman|puff"),
    ("otherfurniture", r"bench$|piano$|water cooler|ladder|football table"),
    ("shower curtain", r"shower curtain"),
    ("curtain", r"^curtain"),
    ("chair", r"chair\b"),
    ("sofa", r"sofa|couch"),
    ("bed", r"\bbed$"),
    ("desk", r"desk"),
    ("table", r"table\b"),
    ("bookshelf", r"bookcase"),
    ("cabinet", r"(drawers|door|high|lower|filing|television) cabinet|cupboard|locker"),
    ("refrigerator", r"fridge|refrigerator"),
    ("toilet", r"toilets unit"),
    ("sink", r"washbasin|lavatory"),
    ("bathtub", r"\bbath$"),
    (CLUTTER, r"box$|bag$|backpack|suitcase|briefcase|basket$|shoes|sneakers|clothes|teddy|guitar"),
    (CLUTTER, r"laptop|printer|phone$|speaker|radio|stereo|^book$|tray|extinguisher"),
    (CLUTTER, r"microwave|coffee (m|b)|kettle|teapot|toaster|blender|mixer|pan$|bowl|bottle|oven"),
    (CLUTTER, r"cooker$|vase|bike$|bicycle|treadmill|fan$|broom|^(fe)?male$|ball$|stroller"),
)


class Model(NamedTuple):
    file: str  # in the catalogue's archive
    name: str
    creator: str
    size: np.ndarray  # (3,) metres: width, height, depth
    rotation: np.ndarray  # (3, 3): sets the file's vertices upright, facing +z


def folder_for(name: str) -> str | None:
    return next((folder for folder, rule in FOLDERS if re.search(rule, name.lower())), None)


def list_models(archive: ZipFile) -> Iterator[Model]:
    text = archive.read("PluginFurnitureCatalog.properties").decode("unicode_escape")
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*)$", text, re.MULTILINE):
        entries[number][key] = value.strip()
    for entry in entries.values():
        size = np.array([entry["width"], entry["height"], entry["depth"]], float) / 100
        turn = np.array(entry.get("modelRotation", "1 0 0 0 1 0 0 0 1").split(), float)
        file = entry["model"].lstrip("/")
        yield Model(file, entry["name"], entry["creator"], size, turn.reshape(3, 3))


def sample_model(archive: ZipFile, model: Model) -> dict[str, np.ndarray]:
    try:
        import trimesh
    except ModuleNotFoundError:
        raise InputError("reading meshes needs trimesh: pip install 'trimesh>=4.6'") from None

    # Materials, textures and normals are of no use here, and are most of the time to load a model.
    lines = re.findall(rb"^[vf] .*", archive.read(model.file), re.MULTILINE)
    bare = io.BytesIO(re.sub(rb"/\S*", b"", b"\n".join(lines)))
    mesh = trimesh.load_mesh(bare, "obj", process=False)
    vertices = mesh.vertices @ model.rotation.T
    return sample_surface(vertices * model.size / np.ptp(vertices, axis=0).clip(1e-9), mesh.faces)


def convert(source: Path, out: Path) -> int:
    """Write ``out/CLASS/*.npz`` and ``out/CREDITS.md``. Returns the number of models."""
    paths = [path for name in LICENCES if (path := source / f"{name}.sh3f").is_file()]
    if not paths:
        raise InputError(f"{source}: no catalogue is there: apt install sweethome3d-furniture")
    credits = ["# Credits", "", "Surface samples of these models from Sweet Home 3D's libraries."]
    count = 0
    for path in paths:
        credits += ["", f"## {path.stem}: {LICENCES[path.stem]}", ""]
        with reading(path), ZipFile(path) as archive:
            for model in list_models(archive):
                if (folder := folder_for(model.name)) is None:
                    continue
                name = f"{folder}/{path.stem}-{Path(model.file).stem}.npz"
                arrays = sample_model(archive, model)
                with replacing(out / name) as partial:
                    np.savez_compressed(partial, allow_pickle=False, **arrays)
                credits.append(f"- {name}: {model.name}, by {model.creator}")
                count += 1
    with replacing(out / "CREDITS.md") as partial:
        partial.write_text("\n".join(credits) + "\n", "utf-8")
    return count


def main(arguments: list[str]) -> int:
    parser = ArgumentParser("python -m sparse_cmr3d.data.rooms.sweethome", description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write")
    parser.add_argument("--source", type=Path, default=INSTALLED, help="where the .sh3f files are")
    options = parser.parse_args(arguments)
    try:
        count = convert(options.source, options.out)
    except (InputError, OSError) as error:
        print("error:", error, file=sys.stderr)
        return 2
    print(f"{count} models in {options.out}; their authors are in CREDITS.md")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
