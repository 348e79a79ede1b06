"""How a network is trained."""

from typing import Any, Literal

from pydantic import Field

from fer.core.settings import Settings


class TrainSettings(Settings):
    """The same settings drive the fast fold trainer and the Lightning module.

    Attributes:
        head: The loss. `hinge` is one-versus-all, as in an SVM; `weight_decay` is its L2 term.
        backbone_learning_rate: By default the same as `learning_rate`.
        warmup: The share of all steps over which the rate rises.
        balance: Makes classes count equally, by drawing or by weighting samples.
        soft_labels: Whether annotators' votes are the target, where the corpus has them.
        clip_gradient: The largest gradient norm, for each fold on its own.
        precision: `auto` is bfloat16 on a GPU that has it, and float32 elsewhere.
        rotate: The largest random rotation, in degrees. The others are shares.
        erase: The chance that a random patch of an image is blanked.
        albumentations: Transforms as `Name: {arguments}`, run on the CPU before the others.
        stack: How many folds train at once; by default as many as fit a GPU, and one on a CPU.
        cuda_graph: Whether the fold trainer replays a step of a built-in network as a CUDA graph.
    """

    head: Literal["softmax", "hinge"] = "softmax"
    epochs: int = Field(default=30, ge=1)
    batch_size: int = Field(default=32, ge=2)
    optimizer: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = Field(default=1e-3, gt=0)
    backbone_learning_rate: float | None = Field(default=None, gt=0)
    weight_decay: float = Field(default=0.01, ge=0)
    schedule: Literal["cosine", "linear", "step", "constant"] = "cosine"
    warmup: float = Field(default=0.05, ge=0, lt=1)
    balance: Literal["sampling", "weights", "none"] = "sampling"
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)
    soft_labels: bool = True
    clip_gradient: float | None = Field(default=None, gt=0)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    mirror: bool = True
    rotate: float = Field(default=0.0, ge=0, le=180)
    zoom: float = Field(default=0.0, ge=0, lt=1)
    shift: float = Field(default=0.0, ge=0, lt=1)
    brightness: float = Field(default=0.0, ge=0, lt=1)
    erase: float = Field(default=0.0, ge=0, le=1)
    albumentations: list[dict[str, dict[str, Any] | None]] = Field(default_factory=list)
    stack: int | None = Field(default=None, ge=1)
    cuda_graph: bool = True

    @property
    def warps(self) -> bool:
        return bool(self.rotate or self.zoom or self.shift)

    @property
    def changes_pixels(self) -> bool:
        """Whether augmentation goes beyond mirroring, so that features can't be computed once."""
        return self.warps or bool(self.brightness or self.erase or self.albumentations)
