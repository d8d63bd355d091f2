from torch import nn

from foxrl.contracts.device import DeviceCode
from foxrl.learn.noise import HeadNoise
from foxrl.plugins.selector.greedy import Greedy
from foxrl.plugins.selector.settings import NoisySettings


class Noisy(NoisySettings, Greedy):
    """The best action of a head whose weights are noisy. It learns how noisy."""

    def noise_for(self, head: nn.Module) -> HeadNoise:
        return HeadNoise(head, self.sigma)

    def device_code(self) -> DeviceCode:
        """A header is never inherited, so this asks for its parent's."""
        return super().device_code()
