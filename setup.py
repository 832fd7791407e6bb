"""Installs the top-level ``ops`` and ``conf`` folders inside the ``sparse_cmr3d`` package."""

from setuptools import find_namespace_packages, setup

MOUNTED = {"sparse_cmr3d.ops": "ops", "sparse_cmr3d.conf": "conf"}


def packages(name: str, folder: str) -> list[str]:
    found = find_namespace_packages(folder, exclude=["*__pycache__"])
    return [name, *(f"{name}.{child}" for child in found)]


FOLDERS = {"sparse_cmr3d": "sparse_cmr3d", **MOUNTED}

setup(
    package_dir=FOLDERS,
    packages=sorted({found for item in FOLDERS.items() for found in packages(*item)}),
    package_data={"": ["py.typed", "*.yaml", "*.safetensors", "*.html", "*.js", "*.css", "*.npz"]},
)
