import sys
from zipfile import ZipFile

import numpy as np
import pytest
import trimesh

from sparse_cmr3d.data.classes import SCANNET_CLASSES
from sparse_cmr3d.data.rooms import Rooms, sweethome
from sparse_cmr3d.data.rooms.catalog.mesh_surface import sample_surface
from sparse_cmr3d.data.rooms.catalog.meshes import Library
from sparse_cmr3d.errors import InputError


def seat():
    """0.6 wide, 0.5 deep and 1.3 high, with y up and its back towards -z."""
    base = trimesh.creation.box(bounds=[(-0.3, 0, -0.25), (0.3, 0.45, 0.25)])
    return base + trimesh.creation.box(bounds=[(-0.3, 0.45, -0.25), (0.3, 1.3, -0.15)])


def save(mesh, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    mesh.export(path)


def test_only_the_outside_is_sampled_whatever_the_winding():
    outer, inner = trimesh.creation.box((1, 0.6, 0.8)), trimesh.creation.box((0.4, 0.2, 0.3))
    outer.invert()
    mesh = outer + inner
    arrays = sample_surface(mesh.vertices, mesh.faces)
    np.testing.assert_allclose(arrays["size"], (1, 0.8, 0.6))
    assert arrays["area"] == pytest.approx(3.76, rel=0.1)
    outwards = (arrays["points"] / 32767 * arrays["normals"] / 127).sum(1)
    assert (outwards > 0.99).mean() > 0.995


@pytest.mark.parametrize("suffix", [".obj", ".glb", ".ply"])
def test_a_mesh_is_set_upright_and_sampled_once(tmp_path, monkeypatch, suffix):
    save(seat(), tmp_path / "chair" / f"tall{suffix}")
    library = Library(tmp_path)
    (mesh,) = library.meshes["chair"]
    np.testing.assert_allclose(mesh.size, (0.6, 0.5, 1.3), atol=1e-5)
    assert mesh.top == pytest.approx(0.45 / 1.3, abs=0.01)
    assert library.samples[library.samples[:, 2] > 0, 1].min() > 0.55  # the back is at +y
    monkeypatch.setitem(sys.modules, "trimesh", None)
    np.testing.assert_array_equal(Library(tmp_path).samples, library.samples)


def test_meshes_stand_in_for_shapes_of_their_class(tmp_path):
    save(seat().apply_scale((1, 1.3, 1)), tmp_path / "chair" / "tall.obj")

    def tall_chairs(share):
        rooms = Rooms("train", 40, meshes=str(tmp_path), mesh_share=share, points=4000)
        assert "1 meshes" in rooms.description
        chair = SCANNET_CLASSES.index("chair")
        chairs = np.concatenate([scene.boxes[scene.labels == chair] for scene in rooms])
        return (chairs[:, 2] + chairs[:, 5] / 2 > 1.55).sum()

    assert tall_chairs(0) == 0 < tall_chairs(1)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("chairs/a.obj", lambda path: save(seat(), path), "folder named one of"),
        ("chair/a.obj", lambda path: save(seat().apply_scale(1000), path), "metres"),
        ("chair/a.ply", lambda path: save(trimesh.PointCloud(seat().vertices), path), "no faces"),
        ("chair/a.glb", lambda path: path.write_text("no mesh"), "cannot be read"),
        ("chair/a.npz", lambda path: path.write_text("no archive"), "damaged"),
        ("chair/a.npz", lambda path: np.savez(path, points=np.ones((4, 3))), "missing"),
    ],
)
def test_a_bad_mesh_is_named(tmp_path, name, write, cause):
    (tmp_path / name).parent.mkdir()
    write(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        Rooms("train", meshes=str(tmp_path))


def test_a_folder_without_meshes_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no meshes"):
        Rooms("train", meshes=str(tmp_path))
    with pytest.raises(InputError, match="not a folder"):
        Rooms("train", meshes=str(tmp_path / "nowhere"))


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("Winchester armchair", "chair"),
        ("Bar stool", "stool"),
        ("Bedside table", "night stand"),
        ("Desk lamp", "lamp"),
        ("Shower curtain", "shower curtain"),
        ("Recycling bin", "bin"),
        ("Toilet brush", None),
        ("Table tennis", None),
    ],
)
def test_models_are_sorted_by_name(name, folder):
    assert sweethome.folder_for(name) == folder


def test_the_importer_turns_sizes_and_credits_licensed_models(tmp_path, capsys):
    catalogue = {
        "name": "Oak chair",
        "model": "/models/oak.obj",
        "creator": r"Caf\u00e9 Models",
        "width": 40,
        "depth": 50,
        "height": 90,
        "modelRotation": "0 0 -1 0 1 0 1 0 0",
    }
    sideways = trimesh.Trimesh(seat().vertices[:, ::-1] * (7, 7, -7), seat().faces)  # back at -x
    for name in ("Scopia", "UnknownTerms"):
        with ZipFile(tmp_path / f"{name}.sh3f", "w") as archive:
            text = "".join(f"{key}#1={value}\r\n" for key, value in catalogue.items())
            archive.writestr("PluginFurnitureCatalog.properties", text)
            archive.writestr("models/oak.obj", sideways.export(file_type="obj"))

    out = tmp_path / "out"
    assert sweethome.main([str(out), "--source", str(tmp_path)]) == 0
    library = Library(out)
    (mesh,) = library.meshes["chair"]
    np.testing.assert_allclose(mesh.size, (0.4, 0.5, 0.9), atol=1e-5)
    assert library.samples[library.samples[:, 2] > 0, 1].min() > 0.55
    credits = (out / "CREDITS.md").read_text("utf-8")
    assert "Oak chair, by Café Models" in credits
    assert "CC BY 3.0" in credits

    assert sweethome.main([str(out), "--source", str(out)]) == 2
    assert "apt install sweethome3d-furniture" in capsys.readouterr().err
