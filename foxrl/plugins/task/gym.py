from dataclasses import dataclass
from typing import Any

import gymnasium

from foxrl.errors import FoxrlError
from foxrl.settings import Text
from foxrl.sim.foreign import Foreign


@dataclass
class Gym:
    """Any Gymnasium environment with discrete actions."""

    env: Text
    kwargs: dict[str, Any]

    benchmark = "random"
    unit = "reward an episode"
    provides = frozenset({"its own environment"})

    def open(self, horizon: int) -> Foreign:
        return Foreign(self.env, self._make, horizon)

    def _make(self) -> gymnasium.Env[Any, Any]:
        try:
            return gymnasium.make(self.env, disable_env_checker=True, **self.kwargs)
        except FoxrlError:
            raise
        except Exception as error:  # whatever its author chose to raise
            cause = str(error).partition("\n")[0]
            raise FoxrlError(f"task.env={self.env} cannot be made: {cause}") from error
