import json
import sys

from typer.testing import CliRunner

from napari_weakstil.cli.app import app

WEAKSTIL = [sys.executable, "-m", "napari_weakstil.cli"]


def weakstil(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]
