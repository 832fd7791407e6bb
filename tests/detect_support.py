import json

from sparse_cmr3d.cli import run_tool


def detect(*arguments):
    return run_tool("detect", list(map(str, arguments)))


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def content(path):
    return json.loads(path.read_text("utf-8"))
