"""Published networks. Each is one module here, and one YAML file in `configs/methods`.

A module's name, with hyphens for underscores, is the value of `network:`. The network is the class
in it that has a `spec`. Its constructor takes `num_classes`, and its other arguments are keys.
"""

import pkgutil
from importlib import import_module

from torch import nn

NETWORKS = tuple(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__))


def published_network(name: str) -> type[nn.Module]:
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    own = [
        one for one in vars(module).values() if getattr(one, "__module__", "") == module.__name__
    ]
    (network,) = (one for one in own if isinstance(one, type) and "spec" in vars(one))
    return network
