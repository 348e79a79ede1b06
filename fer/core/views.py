"""The kinds of input that a model reads, and how each is stored, mirrored and augmented.

The methods take torch tensors but import no torch, so prediction from ONNX doesn't need it.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

ViewName = Literal["onset", "apex", "offset", "difference", "flow", "flow_back", "sequence"]
IMAGE_VIEWS: tuple[ViewName, ...] = ("apex", "onset", "offset", "difference")
FLOW_VIEWS: tuple[ViewName, ...] = ("flow", "flow_back")


@dataclass(frozen=True)
class View:
    """Prepared *rows* have their channels last. A network's *inputs* have them before the height.

    Attributes:
        dtype: That of the prepared rows.
        is_image: Whether the values are pixel intensities, which can be brightened, compressed or
            blurred.
        is_spatial: Whether the last two axes of an input are height and width.
        any_size: Whether an exported model resizes such rows itself.
        blank: The input value that carries no information.
        interpolation: How a warp resamples it.
        onnx_name: The name of an exported model's input, if it has only this one.
        variants: How many rows are stored for each sample; the second is its mirror image.
    """

    dtype: ClassVar[np.dtype] = np.dtype(np.float32)
    is_image: ClassVar[bool] = False
    is_spatial: ClassVar[bool] = True
    any_size: ClassVar[bool] = False
    blank: ClassVar[float] = 0.0
    interpolation: ClassVar[str] = "bilinear"
    onnx_name: ClassVar[str] = "inputs"
    variants: int = 1

    def to_input(self, rows: "Tensor") -> "Tensor":
        return rows.movedim(-1, -3)

    def mirror(self, inputs: "Tensor") -> "Tensor":
        """Swap left and right."""
        return inputs.flip(-1)

    def after_warp(self, planes: "Tensor", turn: "Tensor") -> "Tensor":
        """Correct the (batch, planes, height, width) values after a warp has resampled them.

        Args:
            turn: The (batch, 2, 2) rotation and mirroring that was applied to the coordinates.
        """
        return planes

    def relative_to(self, rows: "Tensor", baseline: "Tensor") -> "Tensor":
        """Return prepared rows that show only how these differ from a person's baseline."""
        return rows - baseline


class Frame(View):
    """An RGB image: uint8 when prepared, and from 0 to 1 as an input."""

    dtype = np.dtype(np.uint8)
    is_image = True
    any_size = True
    blank = 0.5
    interpolation = "bicubic"  # bilinear would blur training images but not test images
    onnx_name = "faces"

    def to_input(self, rows: "Tensor") -> "Tensor":
        return rows.movedim(-1, -3).float().div_(255)

    def after_warp(self, planes: "Tensor", turn: "Tensor") -> "Tensor":
        return planes.clamp_(0, 1)  # bicubic interpolation overshoots at edges

    def relative_to(self, rows: "Tensor", baseline: "Tensor") -> "Tensor":
        return (rows.float() - baseline.float() + 128).round().clamp(0, 255).to(rows.dtype)


class Sequence(Frame):
    """Frames in time order, with the time axis before the others."""

    any_size = False


class Flow(View):
    """Horizontal flow, vertical flow and strain, each centred on 0 with a spread near 1."""

    onnx_name = "flow"

    def mirror(self, inputs: "Tensor") -> "Tensor":
        mirrored = inputs.flip(-1)
        mirrored[..., 0, :, :].neg_()
        return mirrored

    def after_warp(self, planes: "Tensor", turn: "Tensor") -> "Tensor":
        # The vectors turn with the picture.
        planes[:, :2] = (turn.mT @ planes[:, :2].flatten(2)).view_as(planes[:, :2])
        return planes


class Embedding(View):
    """Features that a frozen network computed once. They are stored with a leading variant axis."""

    is_spatial = False

    def to_input(self, rows: "Tensor") -> "Tensor":
        return rows


FRAME, SEQUENCE, FLOW = Frame(), Sequence(), Flow()
VIEWS: dict[ViewName, View] = {
    **dict.fromkeys(IMAGE_VIEWS, FRAME),
    **dict.fromkeys(FLOW_VIEWS, FLOW),
    "sequence": SEQUENCE,
}
