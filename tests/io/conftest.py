import pytest
from converting import Converter


@pytest.fixture
def convert(tmp_path):
    return Converter(tmp_path)
