"""The `foxrl` command. It imports little, so that help and typing mistakes are answered at once."""

import logging
import sys
from collections.abc import Sequence
from importlib import metadata

from foxrl.cli.listing import DATA_COMMANDS, HELP, plugin_table
from foxrl.cli.status import BAD_INPUT, INTERRUPTED
from foxrl.errors import FoxrlError


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    _log_to_stderr()
    try:
        if arguments and arguments[0] in DATA_COMMANDS:
            from foxrl.cli.data import run

            run(arguments[0], arguments[1:])
        elif arguments[:1] == ["evaluate"]:
            from foxrl.cli.evaluate import evaluate

            return evaluate(arguments[1:])
        elif {"-h", "--help"} & set(arguments):
            print(HELP)
        elif "--version" in arguments:
            print("foxrl", metadata.version("foxrl"))
        elif arguments == ["plugins"]:
            print(plugin_table())
        else:
            from foxrl.cli.train import train

            return train(arguments)
    except FoxrlError as error:
        logging.getLogger("foxrl").error("%s", error)
        return BAD_INPUT
    except MemoryError:
        logging.getLogger("foxrl").error(
            "Out of memory. Choose fewer days, or raise loader.snapshot_interval."
        )
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        print(label + record.getMessage(), file=sys.stderr)


def _log_to_stderr() -> None:
    logger = logging.getLogger("foxrl")
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(logging.INFO)
