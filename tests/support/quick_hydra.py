"""Hydra takes longer than a short run does. Commands in a new process still meet it as it is."""

import pickle
from functools import cache

from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.plugins import Plugins
from omegaconf import grammar_parser


def spare_hydra_its_repeats(patch):
    # It composes each config a second time to learn the mode, which foxrl has told it.
    patch.setattr(Hydra, "get_mode", lambda *_, **__: None)
    # It parses the same few interpolations whenever it copies a config.
    parse = cache(grammar_parser.parse)
    patch.setattr("omegaconf._utils.parse", parse)
    patch.setattr("omegaconf.base.parse", parse)
    # It reads its own and foxrl's YAML files again for each run, and those do not change.
    Plugins.instance()  # which runs each plugin's module afresh, so an imported class would be the wrong one
    source = SourcesRegistry.instance().resolve("pkg")
    for name in ("load_config", "is_config", "is_group"):
        patch.setattr(source, name, _remembered(getattr(source, name)))


def _remembered(method):
    answers = {}

    def answer(source, config_path):
        key = source.provider, source.path, config_path
        if key not in answers:
            answers[key] = pickle.dumps(method(source, config_path))
        return pickle.loads(answers[key])  # a copy, since Hydra changes what it gets

    return answer
