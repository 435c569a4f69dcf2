"""The setting `share`: fetch the team's record before a run that lacks one."""

import time
from contextlib import closing
from dataclasses import replace

from git_tbase.core.errors import SetupError
from git_tbase.core.model import digest
from git_tbase.engine.fingerprint import portable_part
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.session import Session
from git_tbase.store.store import open_store

NOT_FETCHED = "no shared record was fetched, so the tests run here"
"""How the warning starts."""
SECONDS = 20
"""How long the fetch of one suite's record may take."""
QUIET_SECONDS = 600
"""How long a clone with some record to go by leaves the remote alone, after asking about the same commit."""


class SharedRecords:
    """Fetches what one command lacks. Any trouble is a warning, and ends the attempts."""

    def __init__(self, session: Session, deadline: float | None = None) -> None:
        self._session = session
        self._deadline = deadline
        self._has_failed = False

    def fetch_for(self, suite: OpenSuite, commit: str) -> None:
        """Give `suite` the remote's record for `commit`, if `share` is set and it has none."""
        session = self._session
        if self._has_failed or suite.replays_nothing or self._is_recorded(suite, commit):
            return
        if not session.trust.share:
            return
        try:
            # Like `import`, it writes on a detached HEAD too.
            with closing(open_store(session.folders, session.events, writable=True)) as store:
                self._fetch(replace(session, store=store), suite, commit)
        except (SetupError, OSError) as error:
            self._has_failed = True
            cause = f"{error.message}; {error.cure}" if isinstance(error, SetupError) else error
            session.events.warn(f"{NOT_FETCHED}: {cause}")

    def _is_recorded(self, suite: OpenSuite, commit: str) -> bool:
        snapshot = self._session.snapshot(commit).id
        own = (header for header in suite.records.usable if header.snapshot == snapshot)
        return any(header.complete and not header.lacks_traces for header in own)

    def _fetch(self, session: Session, suite: OpenSuite, commit: str) -> None:
        # Imported late: most runs fetch nothing.
        from git_tbase.git.transport import open_transport
        from git_tbase.operations import fetch
        from git_tbase.operations.remote import choose_remote
        from git_tbase.operations.transfer import move_entries
        from git_tbase.store.publications import Recording, key

        commit = fetch.fork_point(session, commit)
        if self._is_recorded(suite, commit) or not self._is_time_to_ask(session, suite, commit):
            return

        def note_of(recording: Recording) -> str:
            return f"fetched:{digest(repr(recording))}"

        remote = choose_remote(session, None)
        with open_transport(
            session.repo, session.folders, remote, commit, push=False, deadline=self._end()
        ) as transport:
            offered = [
                one for one in fetch.published_on(transport) if one.first.suite == key(suite.settings.name)
            ]
            if suite.options.shard:
                # An unfinished one holds only the other jobs' tests.
                offered = [one for one in offered if one.complete]
            family = key(portable_part(suite.records.fingerprint))
            # If none suits this machine, the newest at least lets the run say what differs.
            suitable = [one for one in offered if one.first.family == family] or offered[:1]
            chosen = fetch.most_useful(session, suitable, commit)
            new = [one for one in chosen if not session.store.note(note_of(one))]
            for recording, imported in fetch.download(session, transport, new):
                session.store.set_note(note_of(recording), True, imported.records[0].header.id)
                suite.records.look_again()
                # The checkout hooks take an entry to mean that there is nothing left to record.
                usable = (one for one in imported.records if not suite.records.differences(one.header))
                move_entries(session, usable)

    def _is_time_to_ask(self, session: Session, suite: OpenSuite, commit: str) -> bool:
        """Return whether to ask the remote about `commit`, and if so, note that it was asked."""
        note, now = f"asked:{suite.settings.name}", time.time()
        last = session.store.note(note)
        asked_lately = last and last["commit"] == commit and 0 <= now - last["time"] < QUIET_SECONDS
        if asked_lately and any(header.complete for header in suite.records.usable):
            return False
        session.store.set_note(note, {"commit": commit, "time": now})
        return True

    def _end(self) -> float:
        """Return when the fetch must be over. It leaves the tests at least half of a push's budget."""
        now = time.monotonic()
        return now + (SECONDS if self._deadline is None else min(SECONDS, (self._deadline - now) / 2))
