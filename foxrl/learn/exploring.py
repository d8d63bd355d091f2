"""What kernels need for a round without the host: the structs of exploring.cuh and teacher.cuh."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foxrl.baselines.teacher import Teacher
from foxrl.learn.agent import TrainingData
from foxrl.learn.engines.device import on_device


class Exploring(NamedTuple):
    starts: tuple[Tensor, int]
    luck: tuple[Tensor, Tensor]
    teacher: tuple[Tensor, int, int]

    @classmethod
    def of(cls, data: TrainingData, has_control_variate: bool, device: torch.device) -> "Exploring":
        forecast, teacher = has_control_variate and data.forecast(), data.teacher or Teacher(0, ())
        surprises, earnings = (forecast.surprises, forecast.earnings) if forecast else (np.empty(0), 0.0)
        clauses = on_device(np.array(teacher.exceptions, np.float32), device)
        return cls(
            (on_device(data.starts.astype(np.int32), device), len(data.starts)),
            (on_device(surprises, device), on_device(np.array([earnings], np.float32), device)),
            (clauses, len(clauses), teacher.usual),
        )
