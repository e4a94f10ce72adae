import pytest

from napari_weakstil.recipe.folds import Data


@pytest.fixture(scope="session")
def recipe_data(data):
    return Data.load(data)
