import pytest

from ans_tune.errors import InputError
from ans_tune.spec.reader import read_study


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as the study file `mine.yaml`."""

    def read(content, overrides=None):
        path = tmp_path / "mine.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_study(path, overrides)

    return read


@pytest.fixture
def refusal(read):
    """The message with which a study file is refused."""

    def refusal(content, overrides=None):
        with pytest.raises(InputError) as raised:
            read(content, overrides)
        return str(raised.value)

    return refusal
