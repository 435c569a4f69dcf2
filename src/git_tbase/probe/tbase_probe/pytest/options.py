"""Overriding the project's pytest options where they would spoil a verdict or write into the worktree.

Throughout, `asked` holds the options that the user typed after `--`, and pytest's defaults for the rest.
"""

from __future__ import annotations

import os
from argparse import Namespace

import pytest

from ..plan import Plan
from .examples import USED_SAVED_EXAMPLE

# These count only when typed after `--`. Each is an option's `dest`, in pytest or a well-known plugin.
ONLY_IF_ASKED = (
    # They stop early, or wait for a person.
    "maxfail",
    "usepdb",
    "trace",
    "looponfail",
    # They run no tests.
    "collectonly",
    "setuponly",
    "setupplan",
    "showfixtures",
    "show_fixtures_per_test",
    "cacheshow",
    # They depend on earlier runs, or on the state of the worktree.
    "lf",
    "failedfirst",
    "newfirst",
    "stepwise",
    "stepwise_skip",
    "stepwise_reset",
    "reuse_db",
    "picked",
    "testmon",
    "testmon_noselect",
    "testmon_nocollect",
    "testmon_forceselect",
    "benchmark_compare",
    "benchmark_compare_fail",
    # They write files, or send them.
    "xmlpath",
    "htmlpath",
    "json_report",
    "report_log",
    "allure_report_dir",
    "basetemp",
    "pastebin",
    "benchmark_autosave",
    "benchmark_save",
    "benchmark_json",
    "benchmark_histogram",
    "store_durations",
    "cucumber_json_path",
    "update_snapshots",
    "snapshot_update",
    # They put the values of variables into the log.
    "showlocals",
    "fulltrace",
)
# Those among them that can change whether a plain run passes. Leaving one out is said aloud.
DECIDING = {
    "benchmark_compare_fail": "--benchmark-compare-fail",
    "update_snapshots": "--snapshot-update",
    "snapshot_update": "--snapshot-update",
}


def dropped_checks(option: Namespace, asked: Namespace) -> list[str]:
    """What the project's options ask for, can decide a plain run, and is about to be switched off."""
    return [
        flag for name, flag in DECIDING.items() if getattr(option, name, None) and not getattr(asked, name)
    ]


def override_coverage(early: Namespace, asked: Namespace) -> None:
    """Switch pytest-cov off unless it was asked for. It starts before the options are final."""
    if hasattr(asked, "cov_source"):
        early.no_cov = asked.no_cov or not asked.cov_source
        if not asked.cov_source:
            early.cov_source = []  # Merely switched off, it would fail each test that is marked `no_cover`.
        early.cov_report = asked.cov_report
        early.cov_fail_under = asked.cov_fail_under or 0


def override(option: Namespace, asked: Namespace, plan: Plan) -> None:
    """Change `option` so that pytest runs every test, with fixed seeds, and writes no reports."""
    for name in ONLY_IF_ASKED:
        if hasattr(asked, name):
            setattr(option, name, getattr(asked, name))
    if not plan.may_stop:
        option.maxfail = 0
    option.continue_on_collection_errors = True
    option.log_file = getattr(asked, "log_file", None) or os.devnull
    # The other styles parse the source anew for each failure, and show arguments.
    option.tbstyle = "native" if getattr(asked, "tbstyle", "auto") == "auto" else asked.tbstyle
    if getattr(option, "randomly_seed", None) in ("default", "last"):
        option.randomly_seed = plan.seed
    # pytest-random-order takes a seed without this prefix as a request to shuffle.
    if getattr(option, "random_order_seed", "").startswith("default:"):
        option.random_order_seed = f"default:{plan.seed}"


def override_workers(option: Namespace, asked: Namespace, plan: Plan) -> None:
    """Set the number of pytest-xdist's workers, unless the user passed `-n`."""
    workers = plan.workers
    if plan.most_workers:
        option.maxprocesses = min(option.maxprocesses or plan.most_workers, plan.most_workers)
    if workers is not None and asked.numprocesses is None:
        option.numprocesses = workers
        if not workers:
            option.dist, option.distload, option.tx = "no", False, []


def seed_arguments(item: pytest.Item, seed: int) -> list[str]:
    """The arguments that make plain pytest repeat this run's random choices."""
    option, seeds = item.config.option, {}
    if hasattr(option, "randomly_seed"):
        seeds["randomly"] = option.randomly_seed
    if hasattr(option, "random_order_seed"):
        choices = (option.random_order_seed, option.random_order_bucket)
        if option.random_order_enabled or not all(choice.startswith("default:") for choice in choices):
            seeds["random-order"] = option.random_order_seed.removeprefix("default:")
    # With a seed, Hypothesis would not try its saved examples.
    is_generated = item.get_closest_marker("hypothesis") and USED_SAVED_EXAMPLE not in item.stash
    if hasattr(option, "hypothesis_seed") and is_generated:
        seeds["hypothesis"] = option.hypothesis_seed or seed
    return [f"--{plugin}-seed={value}" for plugin, value in seeds.items()]
