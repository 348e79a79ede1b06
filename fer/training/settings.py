"""How a network is trained. Each field of a group is one `--set` key."""

from typing import Any, Literal, Self

from pydantic import Field, model_serializer, model_validator

from fer.core.settings import Document, Settings

BUILT_IN_SCHEDULES = ("cosine", "linear", "step", "constant")
OWN_LOSS = "network"


class Budget(Settings):
    """How long a network trains, and on what.

    Attributes:
        epochs: Passes over the data. An epoch is as long as the split's largest training set.
        batch_size: Samples in each step, over all devices together.
        balance: Makes classes or action units count equally, by `sampling` or by `weights`.
        clip_gradient: The largest norm of the gradient, for each fold on its own.
    """

    epochs: int = Field(default=30, ge=1)
    batch_size: int = Field(default=32, ge=2)
    balance: Literal["sampling", "weights", "none"] = "sampling"
    clip_gradient: float | None = Field(default=None, gt=0)


class Augmentation(Settings):
    """Random changes to the training samples. All views of a sample get the same ones.

    Attributes:
        mirror: Whether half of the samples are mirrored.
        rotate: The largest rotation, in degrees.
        zoom: The largest change of scale, as a share.
        shift: The largest shift, as a share of the side.
        brightness: The largest change of an image's brightness and contrast, as a share.
        erase: The chance that a patch is blanked.
        albumentations: Transforms as `Name: {arguments}`, run on the CPU before the others.
    """

    mirror: bool = True
    rotate: float = Field(default=0.0, ge=0, le=180)
    zoom: float = Field(default=0.0, ge=0, lt=1)
    shift: float = Field(default=0.0, ge=0, lt=1)
    brightness: float = Field(default=0.0, ge=0, lt=1)
    erase: float = Field(default=0.0, ge=0, le=1)
    albumentations: list[dict[str, dict[str, Any] | None]] = Field(default_factory=list)

    @property
    def warps(self) -> bool:
        return bool(self.rotate or self.zoom or self.shift)

    @property
    def changes_pixels(self) -> bool:
        """Whether it goes beyond mirroring, so that features can't be computed once."""
        return self.warps or bool(self.brightness or self.erase or self.albumentations)


class Objective(Settings):
    """What training minimises.

    Attributes:
        head: `softmax`, or `hinge` for an SVM-style head. It chooses the default `loss`.
        loss: `cross-entropy`, `hinge`, `focal`, `ccc`, `mse`, `network` for the network's own, or
            the path of a function or class that takes outputs and labels.
        loss_arguments: Keyword arguments for a loss that is given by its path.
        focal_gamma: How strongly the focal loss discounts easy samples.
        soft_labels: Whether annotators' votes are the target, where the corpus has them.
        label_smoothing: The share of each label that is spread over all classes.
        mixup: The alpha of mixup (Zhang et al., 2018), such as 0.2; 0 for none.
        thresholds: For action units: `inner` chooses each unit's threshold on three inner subject
            folds, and `fixed` leaves them at 0.5.
    """

    head: Literal["softmax", "hinge"] = "softmax"
    loss: Any = "cross-entropy"
    loss_arguments: Document = {}
    focal_gamma: float = Field(default=2.0, ge=0)
    soft_labels: bool = True
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)
    mixup: float = Field(default=0.0, ge=0)
    thresholds: Literal["inner", "fixed"] = "fixed"


class Optimisation(Settings):
    """The optimiser and its schedule.

    Attributes:
        optimizer: `adamw`, `sgd` (with momentum 0.9), another name in `torch.optim`, or a path.
        optimizer_arguments: Further keyword arguments of the optimiser.
        learning_rate: The full rate, which the schedule scales.
        backbone_learning_rate: The rate of the backbone's weights, if it differs.
        weight_decay: Applies to all weights but the biases.
        schedule: `cosine`, `linear`, `step`, `constant`, a name in `torch.optim.lr_scheduler`, or
            a path.
        schedule_arguments: Keyword arguments of a scheduler class.
        schedule_interval: Whether the scheduler advances after each `step` or each `epoch`.
        warmup: The share of all steps over which a built-in schedule raises the rate.
    """

    optimizer: Any = "adamw"
    optimizer_arguments: Document = {}
    learning_rate: float = Field(default=1e-3, gt=0)
    backbone_learning_rate: float | None = Field(default=None, gt=0)
    weight_decay: float = Field(default=0.01, ge=0)
    schedule: Any = "cosine"
    schedule_arguments: Document = {}
    schedule_interval: Literal["step", "epoch"] = "step"
    warmup: float = Field(default=0.05, ge=0, lt=1)

    @model_validator(mode="after")
    def _keys_suit_the_schedule(self) -> Self:
        if self.schedule not in BUILT_IN_SCHEDULES:
            if self.warmup:
                raise ValueError("warmup belongs to the built-in schedules; set it to 0")
        elif self.schedule_arguments or self.schedule_interval != "step":
            raise ValueError(f"schedule={self.schedule} takes no arguments and no interval")
        return self


class Stopping(Settings):
    """Which epoch's weights are kept. It is judged on subjects held out inside the fold.

    Attributes:
        keep: The `last` epoch, or the `best` one on the held-out subjects.
        patience: Stop after this many epochs without a better score.
        monitor: The metric that is judged, or `loss`.
        holdout: The share of the fold's training subjects that is held out.
    """

    keep: Literal["last", "best"] = "last"
    patience: int | None = Field(default=None, ge=1)
    monitor: str = "uf1"
    holdout: float = Field(default=0.0, ge=0, lt=1)

    @property
    def judges(self) -> bool:
        return self.keep == "best" or self.patience is not None

    @model_validator(mode="after")
    def _has_subjects_to_judge_on(self) -> Self:
        if self.judges and not self.holdout:
            raise ValueError("keep=best and patience need a holdout above 0")
        return self


class Execution(Settings):
    """How the arithmetic is carried out.

    Attributes:
        precision: `auto` is bfloat16 on a GPU that has it, and float32 elsewhere.
        stack: How many folds train at once; by default as many as fit a GPU, and one on a CPU.
        cuda_graph: Whether a step is replayed as a CUDA graph. Python code in the step then runs
            only once, so it is off by default for your own network or loss.
    """

    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    stack: int | None = Field(default=None, ge=1)
    cuda_graph: bool = True


class TrainingConfig(Settings):
    """The whole recipe.

    Attributes:
        own_steps: The network is a Lightning module, which brings its own loss and optimiser.
    """

    budget: Budget = Budget()
    augmentation: Augmentation = Augmentation()
    objective: Objective = Objective()
    optimisation: Optimisation = Optimisation()
    stopping: Stopping = Stopping()
    execution: Execution = Execution()
    own_steps: bool = False

    @model_serializer(mode="wrap")
    def _only_what_is_used(self, serialise: Any) -> Document:
        unused = ("objective", "optimisation") if self.own_steps else ()
        return {key: value for key, value in serialise(self).items() if key not in unused}
