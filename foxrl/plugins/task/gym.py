from dataclasses import dataclass
from typing import Any

import gymnasium

from foxrl.config.validate import Text
from foxrl.envs.external import ExternalEnv
from foxrl.envs.own_tasks import EnvironmentTask
from foxrl.errors import FoxrlError


@dataclass(frozen=True)
class Gym(EnvironmentTask):
    """Any Gymnasium environment with discrete actions, or for the flow map a Box."""

    env: Text
    kwargs: dict[str, Any]

    def open(self, horizon: int, continuous: bool) -> ExternalEnv:
        return ExternalEnv(self.env, self.environment, horizon, continuous)

    def environment(self) -> gymnasium.Env[Any, Any]:
        try:
            return gymnasium.make(self.env, disable_env_checker=True, **self.kwargs)
        except FoxrlError:
            raise
        except Exception as error:  # whatever its author chose to raise
            cause = str(error).partition("\n")[0]
            raise FoxrlError(f"task.env={self.env} cannot be made: {cause}") from error
