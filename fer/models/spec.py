"""What a network says about itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NetworkSpec:
    """Optional facts about a network, which its class declares as the attribute `spec`.

    Attributes:
        views: The inputs that it reads by default. Without them it reads any single view.
        paper: Where it was published.
        classifier: The name of the layer with a row for each class. By default it is found by
            following the scored output backwards.
        backbone: A weight with one of these in its name takes `backbone_learning_rate`.
        stacks_itself: With stacked weights, `forward` takes (copies, batch, ...) inputs itself,
            which can be faster than `vmap`.
    """

    views: tuple[str, ...] = ()
    paper: str = ""
    classifier: str | None = None
    backbone: tuple[str, ...] = ("backbone.",)
    stacks_itself: bool = False


def spec_of(network: object) -> NetworkSpec:
    """Return the spec of a network or of its class."""
    spec = getattr(network, "spec", None)
    return spec if isinstance(spec, NetworkSpec) else NetworkSpec()
