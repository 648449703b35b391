import gc
import os

from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # several test processes share a GPU
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # and the cores
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", "")  # or a command would fill the user's own

gc.set_threshold(50_000)  # JAX's caches keep millions of objects for it to search

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="fail, and do not skip, without a GPU")
