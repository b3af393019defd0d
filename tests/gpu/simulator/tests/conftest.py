import pytest
from bindings import HERE, Gpu, compile_cubin


@pytest.fixture(scope="session")
def cubin():
    return compile_cubin((HERE / "kernels.cu").read_text())


@pytest.fixture
def gpu(cubin):
    with Gpu(cubin) as opened:
        yield opened


@pytest.fixture
def cubin_file(cubin, tmp_path):
    path = tmp_path / "kernels.cubin"
    path.write_bytes(cubin)
    return str(path)
