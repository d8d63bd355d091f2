"""Predicts whether the mid will be higher some rows on. Each block of time is scored from earlier ones."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from tqdm import tqdm

from foxrl.errors import FoxrlError
from foxrl.market.alpha.history import history_columns
from foxrl.market.records import utc
from foxrl.market.rows import Market, Signals, refuse_too_many_rows
from foxrl.market.sampling import FEATURES
from foxrl.market.scaler import CLIP

BASE_MODELS = ("ridge", "trees")
_MOST_FITTED_ROWS = 200_000
_FEWEST_LABELS = 10  # of each kind
_SURE_DEVIATIONS = 3.0  # high, since the question is asked again for every block
_CALIBRATION_BINS = 5
_SCORED_AT_ONCE = 1 << 18


class Stacked(NamedTuple):
    signals: Signals
    report: dict[str, Any]


def stack(market: Market, label_horizon: int, blocks: int, shuffle_labels: bool, seed: int) -> Stacked:
    first = market.signals.first_row
    edges = np.linspace(first, len(market), blocks + 1).astype(int).tolist()
    # The meta-model learns from scores of rows that the base models had not seen, so those start sooner.
    edges.insert(1, (edges[0] + edges[1]) // 2)
    if edges[1] - first < 2 * (label_horizon + _FEWEST_LABELS):
        raise FoxrlError(
            f"{market.feed.name} has {len(market) - first:,} rows, too few for {blocks} blocks with "
            "labels of "
            f"{label_horizon:,} rows. Lower --blocks, --label-horizon or loader.snapshot_interval."
        )
    names, table = _features(market)
    labelled, is_up = _labels(market, label_horizon)
    if shuffle_labels:
        is_up[labelled] = np.random.default_rng(seed).permutation(is_up[labelled])

    def known(from_row: int, at_row: int) -> NDArray[Any]:
        """The rows since `from_row` whose label is settled before `at_row`."""
        rows = labelled[slice(*np.searchsorted(labelled, [from_row, at_row - label_horizon]))]
        return rows[:: max(1, -(-len(rows) // _MOST_FITTED_ROWS))]

    base = np.zeros((len(market), len(BASE_MODELS)), np.float32)
    logits, reports = np.zeros(len(market), np.float32), []
    for start, stop in tqdm(list(pairwise(edges[1:])), "Stacking", unit="block", disable=None):
        past = known(first, start)
        if _has_both(is_up[past]):
            for index, model in enumerate(_base_models(len(past), label_horizon, seed)):
                model.fit(table[past], is_up[past])
                for at in range(start, stop, _SCORED_AT_ONCE):
                    rows = slice(at, min(at + _SCORED_AT_ONCE, stop))
                    base[rows, index] = model.decision_function(table[rows])
        if start >= edges[2]:
            past = known(edges[1], start)
            skilled = _skilled(base[past], is_up[past], past, label_horizon)
            if skilled.any():
                meta = LogisticRegression(fit_intercept=False).fit(base[past][:, skilled], is_up[past])
                logits[start:stop] = meta.decision_function(base[start:stop, skilled])
            block_rows = labelled[slice(*np.searchsorted(labelled, [start, stop]))]
            place = {"first_row": start, "rows": stop - start, "from": utc(market.row_ns[start])}
            reports.append(
                place
                | {"has_view": bool(skilled.any())}
                | _scores(logits[block_rows], base[block_rows], is_up[block_rows])
            )

    scored = labelled[labelled >= edges[2]]
    report = {
        "data": market.feed.name,
        "features": names,
        "shuffled_labels": shuffle_labels,
        "overall": _scores(logits[scored], base[scored], is_up[scored]),
        "blocks": reports,
    }
    return Stacked(Signals(logits, first_row=edges[2], label_horizon=label_horizon), report)


def _features(market: Market) -> tuple[list[str], NDArray[np.float32]]:
    # On a one-tick book, spread_bps is only the price level.
    names = [*(name for name in FEATURES if name != "spread_bps"), *market.signals.columns]
    refuse_too_many_rows(market.feed.name, len(market), "Choose fewer columns", len(names))
    history = dict(history_columns(market)) | dict.fromkeys(names)
    ordered = sorted(history)
    table = np.empty((len(market), len(ordered)), np.float32)
    for index, name in enumerate(ordered):
        values = history.pop(name)
        table[:, index] = market.feature(name) if values is None else values
    return ordered, table


def _labels(market: Market, horizon: int) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Rows after which the mid has not moved get no label. As "not higher", they would read as a fall."""
    moves = np.zeros(len(market))
    same_segment = market.row_segment[horizon:] == market.row_segment[:-horizon]
    moves[:-horizon] = (market.mid_ticks[horizon:] - market.mid_ticks[:-horizon]) * same_segment
    return np.flatnonzero(moves), moves > 0


def _base_models(rows: int, label_horizon: int, seed: int) -> list[Any]:
    # Neighbouring labels overlap, so there are fewer independent ones than rows.
    clipped = FunctionTransformer(lambda table: table.clip(-CLIP, CLIP))
    ridge = make_pipeline(StandardScaler(), clipped, LogisticRegression(C=0.1 / label_horizon, max_iter=500))
    trees = HistGradientBoostingClassifier(
        max_iter=60,
        max_depth=3,
        min_samples_leaf=max(20, min(20 * label_horizon, rows // 20)),
        early_stopping=False,
        random_state=seed % 2**32,
    )
    return [ridge, trees]


def _has_both(is_up: NDArray[np.bool_]) -> bool:
    return bool(_FEWEST_LABELS <= is_up.sum() <= len(is_up) - _FEWEST_LABELS)


def _skilled(
    scores: NDArray[Any], is_up: NDArray[np.bool_], rows: NDArray[Any], horizon: int
) -> NDArray[np.bool_]:
    """Which base models have beaten chance so far. The agent rescales its inputs, so a tiny weight on noise
    would be as loud as a signal.
    """
    if not _has_both(is_up):
        return np.zeros(len(BASE_MODELS), bool)
    products = (scores - scores.mean(0)) * (is_up - is_up.mean())[:, None]
    sums = np.array([np.bincount(rows // (2 * horizon), column) for column in products.T])
    skilled: NDArray[np.bool_] = sums.sum(1) > _SURE_DEVIATIONS * np.sqrt((sums**2).sum(1))
    return skilled


def _scores(logits: NDArray[Any], base: NDArray[Any], is_up: NDArray[np.bool_]) -> dict[str, Any]:
    if is_up.all() or not is_up.any():
        return {
            "labels": len(is_up),
            **dict.fromkeys(["auc", "log_loss", "calibration_error", "base_auc", "calibration"]),
        }
    chance = expit(logits.astype(np.float64))
    bin_index = np.minimum((chance * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    bins: list[dict[str, Any]] = [
        {
            "labels": int(in_bin.sum()),
            "predicted": float(chance[in_bin].mean()),
            "observed": float(is_up[in_bin].mean()),
        }
        for in_bin in (bin_index == index for index in np.unique(bin_index))
    ]
    return {
        "labels": len(is_up),
        "auc": float(roc_auc_score(is_up, chance)),
        "log_loss": float(log_loss(is_up, chance)),
        "calibration_error": sum(
            entry["labels"] * abs(entry["predicted"] - entry["observed"]) for entry in bins
        )
        / len(is_up),
        "base_auc": {
            name: float(roc_auc_score(is_up, scores))
            for name, scores in zip(BASE_MODELS, base.T, strict=True)
        },
        "calibration": bins,
    }
