"""Many processes that write to one store, and are killed."""

import multiprocessing
import random
import signal
import time

from git_tbase.store import sweep
from support.records import generated, meaning, sha, store_in


def load_all(store):
    records = (store.load(header) for header in store.headers("default"))
    return [meaning(record) for record in records if record]


def write_forever(folder, number):
    """Notes each record that is done, and collects what is between them."""
    store = store_in(folder)
    for edit in range(number * 1000, number * 1000 + 1000):
        store.add(generated(files=20, edit=edit))
        (folder / f"done-{edit}").touch()
        sweep.sweep(store, [store.add(generated(files=40, edit=edit, suite="spare"))], [], [])
        if store.warnings:
            (folder / "warned").write_text(store.warnings[0])


def test_eight_writers_that_collect_and_are_killed_lose_no_record(tmp_path):
    chance, context = random.Random(2), multiprocessing.get_context("fork")
    for round in range(3):
        writers = [context.Process(target=write_forever, args=(tmp_path, round * 8 + n)) for n in range(8)]
        for writer in writers:
            writer.start()
        while len(list(tmp_path.glob("done-*"))) < 10 * (round + 1) and all(w.is_alive() for w in writers):
            time.sleep(0.02)
        for writer in writers:
            time.sleep(chance.random() / 50)
            writer.kill()
            writer.join()
            assert writer.exitcode == -signal.SIGKILL

    store = store_in(tmp_path, writable=False)
    stored = {record.header.snapshot for record in load_all(store)}
    assert stored >= {sha(done.name.removeprefix("done-")) for done in tmp_path.glob("done-*")}
    assert (store.warnings, list(tmp_path.glob("warned"))) == ([], [])
