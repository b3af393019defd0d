"""The stand-ins through ctypes. A call that fails raises an error that holds its result's name."""

import ctypes as c
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
SIMULATE = HERE.parents[1] / "simulate"
FOLDER = Path(os.environ["LEAP_BUILD_DIR"]) / "simulator"
NON_BLOCKING = 1
GLOBAL, THREAD_LOCAL, RELAXED = range(3)


class CallError(Exception):
    pass


class Library:
    """Python integers are passed in 64 bits, which suits narrower parameters too."""

    def __init__(self, file, name_of):
        self.library = c.CDLL(str(next(FOLDER.glob(file))))
        self.name_of = name_of

    def __getattr__(self, symbol):
        def call(*arguments):
            widened = [c.c_uint64(a) if isinstance(a, int) else a for a in arguments]
            if code := getattr(self.library, symbol)(*widened):
                raise CallError(self.name_of(self.library, code))

        return call

    def get(self, symbol, *arguments, kind=c.c_uint64):
        """For a call whose first parameter receives its result."""
        result = kind()
        getattr(self, symbol)(c.byref(result), *arguments)
        return result.value


def driver_name(library, code):
    name = c.c_char_p()
    library.cuGetErrorName(code, c.byref(name))
    return name.value.decode()


def nvrtc_name(library, code):
    library.nvrtcGetErrorString.restype = c.c_char_p
    return library.nvrtcGetErrorString(code).decode()


cuda = Library("libcuda.so.1", driver_name)
nvrtc = Library("libnvrtc.so.*", nvrtc_name)


def strings(texts):
    return (c.c_char_p * len(texts))(*[text.encode() for text in texts])


def compile_cubin(source, *options, headers=None, architecture="sm_90"):
    headers = headers or {}
    named = len(headers), strings(headers.values()), strings(headers)
    program = nvrtc.get("nvrtcCreateProgram", source.encode(), b"test.cu", *named)

    def fetch(what):
        size = c.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, c.byref(size))
        buffer = c.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return buffer.raw

    options = [f"--gpu-architecture={architecture}", *options]
    try:
        nvrtc.nvrtcCompileProgram(program, len(options), strings(options))
    except CallError as error:
        raise CallError(f"{error}: {fetch('ProgramLog').decode()}") from None
    return fetch("CUBIN")


class Gpu:
    """A fresh context, with a module if a cubin is given."""

    def __init__(self, cubin=None, device=0):
        cuda.cuInit(0)
        self.device = device
        cuda.cuCtxSetCurrent(cuda.get("cuDevicePrimaryCtxRetain", device))
        self.module = cubin and cuda.get("cuModuleLoadData", cubin)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        cuda.cuDevicePrimaryCtxRelease_v2(self.device)

    def function(self, name):
        return cuda.get("cuModuleGetFunction", self.module, name.encode())

    def launch(self, name, *arguments, grid=(1, 1, 1), block=(32, 1, 1), shared=0, stream=0):
        values = [c.c_int64(a) if isinstance(a, int) else a for a in arguments]
        pointers = (c.c_void_p * len(values))(*map(c.addressof, values))
        cuda.cuLaunchKernel(self.function(name), *grid, *block, shared, stream, pointers, None)

    def run(self, name, n, *arguments, dtype=np.int64, **shape):
        """Launches a kernel whose first argument is n zeros, and returns what they become."""
        out = upload(np.zeros(n, dtype))
        self.launch(name, out, *arguments, **shape)
        return download(out, n, dtype)


def allocate(n_bytes):
    return cuda.get("cuMemAlloc_v2", n_bytes)


def pinned(n):
    address = cuda.get("cuMemHostAlloc", 8 * n, 0)
    values = np.ctypeslib.as_array((c.c_int64 * n).from_address(address))
    values[:] = 0
    return values


def upload(values):
    address = allocate(values.nbytes)
    cuda.cuMemcpyHtoD_v2(address, values.ctypes.data, values.nbytes)
    cuda.cuStreamSynchronize(0)
    return address


def download(address, n, dtype=np.int64):
    values = np.zeros(n, dtype)
    cuda.cuMemcpyDtoH_v2(values.ctypes.data, address, values.nbytes)
    return values


def new_stream(flags=NON_BLOCKING):
    return cuda.get("cuStreamCreate", flags)


def record(stream, flags=0):
    event = cuda.get("cuEventCreate", flags)
    cuda.cuEventRecord(event, stream)
    return event


def end_capture(stream):
    """Returns the executable graph."""
    graph = c.c_uint64()
    cuda.cuStreamEndCapture(stream, c.byref(graph))
    executable = cuda.get("cuGraphInstantiateWithFlags", graph, 0)
    cuda.cuGraphDestroy(graph)
    return executable


def python_command(function, *arguments):
    """The command that calls a function of these tests in a process of its own."""
    module = Path(function.__code__.co_filename).stem
    code = f"import sys; sys.path[:0] = [{str(HERE)!r}]; import {module}; "
    return [sys.executable, "-B", "-c", code + f"{module}.{function.__name__}(*{arguments!r})"]


def simulate(command, **settings):
    return subprocess.run(
        [SIMULATE, *command],
        env=os.environ | {name: str(value) for name, value in settings.items()},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
