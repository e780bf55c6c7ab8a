"""The shape of a Q-network."""

from typing import Literal

from dqn_cli.errors import UsageError
from dqn_cli.settings import Positive, PositiveCount, settings


@settings
class NetworkSettings:
    convolutions: tuple[tuple[PositiveCount, PositiveCount, PositiveCount], ...]
    """The filters, kernel size and stride of each layer."""
    hidden: tuple[PositiveCount, ...]
    dueling: bool
    contrast_gain: Positive | None  # If set, the first filters see only contrast, magnified so.
    init: Literal["uniform", "lecun", "small_normal"]

    def __post_init__(self) -> None:
        for _, size, stride in self.convolutions:
            if size % stride:
                raise UsageError(
                    f"network.convolutions has a kernel of size {size} with stride {stride}. "
                    "Make the size a multiple of the stride."
                )

    def check_input(self, shape: tuple[int, ...]) -> None:
        """Refuse convolutions that do not fit an observation of this shape."""
        if self.convolutions and len(shape) != 3:
            raise UsageError(
                "This network has convolutions, and the environment's observations are not "
                "images. Pass network=mlp."
            )
        side = min(shape[-2:])
        for _, size, stride in self.convolutions:
            if side < size:
                raise UsageError(
                    f"network.convolutions shrinks the {shape[1]} x {shape[2]} image to nothing. "
                    "Use fewer layers or smaller kernels."
                )
            side = (side - size) // stride + 1
