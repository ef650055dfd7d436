"""Writes scipy-figures.json: seeded scores for two variants, and what SciPy makes of them."""

import json
from pathlib import Path

import numpy as np
import scipy
from scipy import stats

random = np.random.default_rng(25)


def rates(count, before, after):
    return [(random.random(count) < rate).astype(float) for rate in (before, after)]


def grades(count, shift, scale=1):
    before = random.beta(4, 2, count)
    after = np.clip(before + random.normal(shift, 0.1, count), 0, 1)
    return [np.round(scale * values, 3) for values in (before, after)]


def is_binary(values):
    return np.isin(values, [0, 1]).all()


def mean(values):
    if is_binary(values):
        low, high = stats.binomtest(int(values.sum()), len(values)).proportion_ci(method="wilson")
    else:
        low, high = stats.ttest_1samp(values, 0).confidence_interval()
        low, high = max(low, 0), high if values.max() > 1 else min(high, 1)
    return {"mean": values.mean(), "low": low, "high": high}


def difference(before, after):
    better, worse = int((after > before).sum()), int((after < before).sum())
    if is_binary(before) and is_binary(after):
        p = stats.binomtest(better, better + worse).pvalue if better + worse else 1
        # Bonett and Price: Wald's interval, after one more row that went each way.
        moves = np.append(after - before, [1, -1])
        low, high = np.clip(stats.norm.interval(0.95, moves.mean(), stats.sem(moves, ddof=0)), -1, 1)
    else:
        test = stats.ttest_rel(after, before)
        p, (low, high) = test.pvalue, test.confidence_interval()
    return {"difference": (after - before).mean(), "low": low, "high": high, "p": p, "better": better, "worse": worse}


tables = {}
for count in (2, 7, 50, 300):
    scores = {
        "alike": rates(count, 0.7, 0.7),
        "apart": rates(count, 0.3, 0.9),
        "ends": rates(count, 1, 0),
        "same": rates(count, 1, 1),
        "graded": grades(count, 0),
        "lower": grades(count, -0.05),
        "large": grades(count, 0.02, 500),
    }
    tables[count] = {
        name: {"a": a.tolist(), "b": b.tolist(), "means": [mean(a), mean(b)], "difference": difference(a, b)}
        for name, (a, b) in scores.items()
    }

figures = {"scipy": scipy.__version__, "tables": tables}
Path(__file__).with_name("scipy-figures.json").write_text(json.dumps(figures, separators=(",", ":")) + "\n")
