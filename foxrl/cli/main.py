"""The `foxrl` command. It imports little, so that help and typing mistakes are answered at once."""

import atexit
import gc
import logging
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import metadata

from foxrl.cli.listing import DATA_COMMANDS, HELP, RUN_COMMANDS, plugin_table
from foxrl.cli.status import BAD_INPUT
from foxrl.errors import FoxrlError
from foxrl.messages import heartbeat, logging_to_stderr
from foxrl.run.guards import memory_returned
from foxrl.signals import Stopped, signals_to, stop_now

log = logging.getLogger(__name__)

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # at Python's own rate, the imports keep stopping to collect


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # this is the program, and not a call from another
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # collecting all of torch on the way out takes over a second
    with nullcontext() if arguments is None else memory_returned(), logging_to_stderr(), heartbeat():
        try:
            with signals_to(stop_now):
                return _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        except (FoxrlError, OSError) as error:
            log.error("%s", error)
        except MemoryError:
            log.error("Out of memory. Choose fewer days, or raise loader.snapshot_interval.")
        except Stopped as stopped:
            return stopped.status
    return BAD_INPUT


def _dispatch(arguments: list[str]) -> int:
    command = arguments[0] if arguments else None
    if command in DATA_COMMANDS:
        from foxrl.cli.data import run

        run(arguments[0], arguments[1:])
    elif command == "calibrate":
        from foxrl.cli.calibrate import calibrate

        calibrate(arguments[1:])
    elif command in RUN_COMMANDS:
        from foxrl.cli.on_runs import COMMANDS

        return COMMANDS[arguments[0]](arguments[1:])
    elif {"-h", "--help"} & set(arguments):
        print(HELP)
    elif "--version" in arguments:
        print("foxrl", metadata.version("foxrl"))
    elif arguments == ["plugins"]:
        print(plugin_table())
    else:
        from foxrl.cli.train import train

        return train(arguments)
    return 0
