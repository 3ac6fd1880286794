"""gpuctx through ctypes, in one process with PyTorch and CuPy. usage: guest.py LIBGPUCTX first|last"""

import ctypes as c
import importlib.util
import sys

if not all(importlib.util.find_spec(name) for name in ("torch", "cupy")):
    print("needs PyTorch and CuPy")
    sys.exit(77)


def load():
    gpuctx = c.CDLL(sys.argv[1])
    gpuctx.gpuctxLastError.restype = c.c_char_p

    def call(name, *arguments):
        if getattr(gpuctx, "gpuctx" + name)(*arguments) != 0:
            raise RuntimeError(gpuctx.gpuctxLastError().decode())

    call("WarmUp")
    return gpuctx, call


if sys.argv[2] == "first":
    gpuctx, call = load()

import cupy
import torch

a = torch.randn(1024, 1024, device="cuda")
b = cupy.asarray(a.cpu().numpy())
before = (a @ a).cpu(), (b @ b).get()

if sys.argv[2] == "last":
    gpuctx, call = load()


class Share(c.Structure):
    _fields_ = [("device", c.c_int), ("begin", c.c_int64), ("end", c.c_int64)]


Body = c.CFUNCTYPE(c.c_int, c.c_int, c.c_int64, c.c_int64, c.c_void_p)


def state():
    context = c.c_void_p()
    c.CDLL("libcuda.so.1").cuCtxGetCurrent(c.byref(context))
    streams = torch.cuda.current_stream().cuda_stream, cupy.cuda.get_current_stream().ptr
    return context.value, streams, torch.cuda.current_device(), cupy.cuda.Device().id


def handle(name, device):
    value = c.c_void_p()
    call(name, device, c.byref(value))
    return value


@Body
def triple(device, begin, end, data):
    """Uses gpuctx's handle, so it must call the cuBLAS library that gpuctx is linked to."""
    alpha, first = c.byref(c.c_double(3)), c.c_void_p(data + 8 * begin)
    try:
        return gpuctx.cublasDscal_v2(handle("Cublas", device), end - begin, alpha, first, 1)
    except RuntimeError:  # ctypes would only print it
        return 1


n = 1_000_003
shares, count = (Share * 64)(), c.c_int()
call("Split", c.c_int64(n), None, shares, 64, c.byref(count))


def triple_twice(pointer, stream):
    for share in shares[: count.value]:
        call("OrderAfter", share.device, c.c_void_p(stream))
    call("Run", shares, count, triple, c.c_void_p(pointer))
    call("ParallelFor", c.c_int64(n), None, triple, c.c_void_p(pointer))


with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
    found = state()
    torch.cuda._sleep(100_000_000)
    x = torch.arange(n, dtype=torch.float64, device="cuda")
    triple_twice(x.data_ptr(), torch.cuda.current_stream().cuda_stream)
    assert torch.equal(x.cpu(), 9 * torch.arange(n, dtype=torch.float64))

    y = cupy.arange(n, dtype=cupy.float64)
    triple_twice(y.data.ptr, cupy.cuda.get_current_stream().ptr)
    host = torch.zeros(n, dtype=torch.float64)
    call("CopyBytes", c.c_void_p(host.data_ptr()), c.c_void_p(y.data.ptr), c.c_size_t(8 * n))
    assert torch.equal(host, x.cpu())
    assert state() == found

# Work on their default streams needs no explicit ordering.
found = state()
torch.cuda._sleep(100_000_000)
x.fill_(1)
call("Run", shares, count, triple, c.c_void_p(x.data_ptr()))
assert x.sum().item() == 3 * n

left = torch.randn(700, 700, dtype=torch.float64).pin_memory()
product = torch.empty(700, 700, dtype=torch.float64)
size, matrix = c.c_int64(700), c.c_void_p(left.data_ptr())
shape = c.c_char(b"N"), c.c_char(b"N"), size, size, size
result = c.c_double(0), c.c_void_p(product.data_ptr()), size
call("Dgemm", *shape, c.c_double(1), matrix, size, matrix, size, *result)
assert torch.allclose(product, left @ left)

assert gpuctx.gpuctxMakeCurrent(99) != 0
call("Shutdown")
assert state() == found
assert torch.equal((a @ a).cpu(), before[0])
assert ((b @ b).get() == before[1]).all()
print(f"passed beside PyTorch {torch.__version__} and CuPy {cupy.__version__} on {count.value} devices")
