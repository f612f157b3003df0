"""Without PyTorch, the modules that need it are left out of the doctests."""

from importlib.util import find_spec

collect_ignore = [] if find_spec("torch") else ["oracles/networks", "oracles/classes/network.py"]
