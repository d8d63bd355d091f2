"""What the rules found on some data and terms. Other seeds, agents and networks need not wait for it."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

from foxrl.config.run import RunConfig
from foxrl.config.schema import BEST
from foxrl.cores import in_threads
from foxrl.envs.market import MarketPlugins
from foxrl.files import cache_home
from foxrl.market.cache import Cache
from foxrl.registry import BASELINE, installed
from foxrl.store.frames import FRAME_NAMES
from foxrl.store.provenance import code_sha256

_MOST_BYTES = 1e9
# Any other setting is taken to matter to the rules.
_OF_LEARNING = {
    *("agent", "encoder", "head", "selector", "controller", "plugins", "seed", "seeds", "engine"),
    *("precision", "strict", "stop_at", "max_train_time", "explain", "member_blotters", "threads"),
    *("checkpoint_every_s", "unseen_symbols"),
}


class RuleCache:
    """`data` is all that the settings do not say. Others' plugins can change unseen, so they get no cache."""

    def __init__(self, config: RunConfig, data: Any) -> None:
        choices = [config.choices[slot] for slot in ("loader", *MarketPlugins._fields)]
        task = config.choices["task"].settings
        baselines = [*task.get("baselines", ()), task.get("learn_from")]
        plugins = [choice.plugin for choice in choices]
        plugins += [plugin for plugin in installed(BASELINE) if plugin.name in baselines]
        terms = {key: value for key, value in config.to_store().items() if key not in _OF_LEARNING}
        for group, name in (key.split(".") for key in FRAME_NAMES):
            terms[group].pop(name, None)  # `data` tells the content, and each run has its own copy of a frame
        if task.get("learn_from") == BEST:  # it adds no rule, and `teacher` is kept under its own name
            terms["task"]["learn_from"] = None
        self._made_from = code_sha256(), list(map(str, choices)), repr(terms), repr(data)
        self._cache = Cache(cache_home() / "rules", _MOST_BYTES)
        self._is_used = all(plugin.is_built_in for plugin in plugins)

    def get(self, name: str, work: Callable[[], Any], is_shared: bool = False) -> Any:
        """The work gives plain values, and its tuples come back as lists.

        It waits if another process is at it, unless the work `is_shared` out with `get_all`.
        """
        if not self._is_used:
            return work()
        is_new = self.lacks(name)
        with nullcontext() if is_shared else self._cache.alone([name, self._made_from], is_quiet=True):
            found = self._cache.remembered("rules", [name, self._made_from], work)
        if is_new:
            self._cache.trim()
        return found

    def get_all(self, works: Mapping[str, Callable[[], Any]]) -> dict[str, Any]:
        """Those that another process is at come last, so that processes share them out."""

        def unless_taken(name: str) -> Any:
            is_taken = self._cache.path("lock", [f"part {name}", self._made_from]).exists()
            return None if is_taken else self.get(f"part {name}", works[name])

        found = zip(works, in_threads(unless_taken, list(works)), strict=True)
        return {name: self.get(f"part {name}", works[name]) if own is None else own for name, own in found}

    def lacks(self, name: str) -> bool:
        """Whether it would keep that, and has not yet."""
        return self._is_used and not self._cache.path("rules", [name, self._made_from]).exists()
