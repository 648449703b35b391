"""What fitting noisy labels costs a learner, and whether more data cures it."""

import lazy_loader

__version__ = "0.2.0"

# The names are listed in __init__.pyi and load on first use, which keeps `--help` instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
