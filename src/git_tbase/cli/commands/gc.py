"""`git tbase gc`: reclaims space in the store and the cache."""

import argparse

from git_tbase.cli.render.console import Console
from git_tbase.cli.render.text import count
from git_tbase.core.wording import some
from git_tbase.engine.session import open_session
from git_tbase.operations.gc import collect


def run(args: argparse.Namespace, console: Console) -> int:
    with open_session(console, writable=True) as session:
        done = collect(session, force=True)
        if problem := session.store.database.problem:
            raise problem
    lines = [f"tbase: removed {count(done.records, 'record')} and kept {done.kept:,}"]
    if done.branches:
        lines.append(f"  forgot deleted branches: {some(done.branches)}")
    lines.append(
        f"  freed {done.store_bytes / 1e6:.1f} MB of store and {done.cache_bytes / 1e6:.1f} MB of cache"
    )
    data = {
        "removed_records": done.records,
        "kept_records": done.kept,
        "removed_branches": done.branches,
        "freed_bytes": done.store_bytes + done.cache_bytes,
    }
    console.report(data, lines)
    return 0
