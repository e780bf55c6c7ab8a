"""The shape of a Q-network."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Field

from dqn_cli.envs.observations import Observation
from dqn_cli.errors import UsageError
from dqn_cli.settings import (
    Arguments,
    Count,
    NonNegative,
    Number,
    Positive,
    PositiveCount,
    settings,
)

TILINGS = 8
MAX_FEATURES = 100_000


@settings
class NetworkSettings:
    convolutions: tuple[tuple[PositiveCount, PositiveCount, PositiveCount], ...]
    """The filters, kernel size and stride of each layer."""
    hidden: tuple[PositiveCount, ...]
    dueling: bool
    contrast_gain: Positive | None  # If set, the first filters see only contrast, magnified so.
    init: Literal["uniform", "lecun", "he", "small_normal", "zeros"]

    impala: tuple[PositiveCount, ...] = ()  # The channels of each residual stage.
    impala_pool: Count = 0  # The side that its output is max-pooled to, or 0.
    spectral_norm: bool = False  # On its residual convolutions.
    module: str | None = None  # The import path of the user's own torso,
    kwargs: Arguments = field(default_factory=dict, hash=False)  # and its arguments.
    features: Literal["none", "tiles", "fourier", "radial"] = "none"  # Fixed ones, as the torso,
    feature_size: Annotated[int, Field(ge=2)] = 9  # with this many along each dimension.
    action_input: bool = False  # The action goes in beside the state, and one value comes out.
    standardize: bool = False  # Bring the vector's features to a common scale.
    standardize_image: bool = False  # Magnify an image until its brightest pixel is near 1.
    padding: Literal["valid", "same"] = "valid"  # Of `convolutions`.
    layer_norm: bool = False
    lstm: Count = 0  # Its width, or 0 for a network with no memory.

    action_layer: Count = 0  # The hidden layer at which a critic takes the action.

    two_streams: bool = False  # Value and advantages get hidden layers of their own.
    torso_gradient_scale: Positive = 1.0
    shared_bias: bool = False  # One bias for all actions' outputs.
    noisy: bool = False
    noise_scale: Positive = 0.5  # The paper's sigma_0.
    heads: Annotated[PositiveCount, Field(le=1000)] = 1
    prior_scale: NonNegative = 0.0  # Of a fixed, random network that is added to the output.

    distribution: Literal["none", "categorical", "quantile", "implicit"] = "none"
    atoms: Annotated[int, Field(ge=2, le=2000)] = 51  # Or quantiles, or sampled fractions.
    v_min: Number = -10.0
    v_max: Number = 10.0

    def __post_init__(self) -> None:
        for _, size, stride in self.convolutions:
            if size % stride:
                raise UsageError(
                    f"network.convolutions has a kernel of size {size} with stride {stride}. "
                    "Make the size a multiple of the stride."
                )
        if self.convolutions and self.impala:
            raise UsageError(
                "network.convolutions and network.impala are two torsos, and a network has one. "
                "Choose with network=impala or network=nature, or set one of them to []."
            )
        if self.action_input and (self.dueling or self.shared_bias):
            raise UsageError(
                "network.action_input gives one value at a time, and network.dueling and "
                "network.shared_bias work across all actions' outputs. Turn them off."
            )
        if self.init == "zeros" and (self.hidden or self.convolutional or self.lstm):
            raise UsageError("No gradient can reach hidden layers from network.init=zeros. Try he.")
        if self.v_min >= self.v_max:
            raise UsageError(f"network.v_min={self.v_min:g} must be below v_max={self.v_max:g}.")
        if self.prior_scale and self.lstm:
            raise UsageError(
                "A random prior is a fixed function of the observation, and network.lstm makes "
                "values depend on the past. Pass network.prior_scale=0."
            )

    @property
    def convolutional(self) -> bool:
        return bool(self.convolutions or self.impala) and not self.module

    def feature_count(self, dimensions: int) -> int:
        return int(self.feature_size**dimensions) * (TILINGS if self.features == "tiles" else 1)

    def check_input(self, blank: Observation) -> None:
        """Refuse a torso that does not fit these observations."""
        if self.features != "none" and (
            blank.image is not None or self.feature_count(blank.vector.size) > MAX_FEATURES
        ):
            raise UsageError(
                f"network.features={self.features} covers every combination of a few numbers, "
                f"and these observations would need over {MAX_FEATURES:,} features. Lower "
                "network.feature_size, or pass preset=fast."
            )
        if not self.convolutional:
            return
        if blank.image is None:
            raise UsageError(
                "This network has convolutions, and the environment's observations are not "
                "images. Pass network=mlp."
            )
        height, width = blank.image.shape[2:]
        side = min(height, width)
        for _, size, stride in self.convolutions if self.padding == "valid" else ():
            if side < size:
                raise UsageError(
                    f"network.convolutions shrinks the {height} x {width} image to nothing. "
                    "Use fewer layers or smaller kernels."
                )
            side = (side - size) // stride + 1
