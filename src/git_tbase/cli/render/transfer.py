"""What `export`, `import`, `publish` and `fetch` report."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from git_tbase.cli.render.console import Console
from git_tbase.cli.render.text import count
from git_tbase.operations.transfer import Imported, Moved

if TYPE_CHECKING:
    from git_tbase.operations.fetch import Fetched
    from git_tbase.operations.publish import Published


def show_export(console: Console, path: Path, records: Sequence[Moved]) -> None:
    headline = f"tbase: exported {count(len(records), 'record')} to {path}"
    console.report(
        {"file": str(path), "records": list(map(_json, records))}, [headline, *map(_line, records)]
    )


def show_import(console: Console, done: Imported) -> None:
    headline = f"tbase: imported {count(done.added, 'new record')}" if done.added else "tbase: nothing new"
    console.report(_imported_json(done), [headline, *map(_line, done.records)])


def show_publish(console: Console, done: "Published") -> None:
    headline = f"tbase: nothing new for {done.remote}"
    if done.added:
        headline = f"tbase: published {count(done.added, 'record')} on {done.remote}"
    if done.dropped:
        headline += f", and dropped {count(done.dropped, 'old record')}"
    data = {**done._asdict(), "records": list(map(_json, done.records))}
    console.report(data, [headline, *map(_line, done.records)])


def show_fetch(console: Console, done: "Fetched") -> None:
    remote, imported = done
    headline = f"tbase: nothing new on {remote}"
    if imported.added:
        headline = f"tbase: fetched {count(imported.added, 'new record')} from {remote}"
    console.report({"remote": remote, **_imported_json(imported)}, [headline, *map(_line, imported.records)])


def _imported_json(done: Imported) -> dict[str, Any]:
    return {"added": done.added, "records": list(map(_json, done.records)), "missing_shards": done.missing}


def _json(moved: Moved) -> dict[str, Any]:
    header = moved.header
    return {
        "suite": header.suite,
        "commit": header.commit,
        "branches": sorted(moved.branches),
        "complete": header.complete,
        "shard": header.shard and str(header.shard),
        "tests": header.counts.total,
        "failures": header.counts.failed,
    }


def _line(moved: Moved) -> str:
    header = moved.header
    parts = [" ".join([*sorted(moved.branches), f"({header.commit[:7]})"])]
    if header.suite != "default":
        parts.append(f"suite {header.suite}")
    if header.shard:
        parts.append(f"shard {header.shard}")
    return f"  {', '.join(parts)}: {count(header.counts.total, 'test')}, {header.counts.failed:,} failing"
