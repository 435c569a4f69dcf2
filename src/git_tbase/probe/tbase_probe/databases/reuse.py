"""Taking a copy of the migrated test database in place of applying the migrations.

That one step is replaced. Django still loads the migrations, makes the tables of apps that have none, and
sends its signals. `languages/python/databases/` decides which copies are up to date.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..plan import Plan
from ..report.modules import module_files
from ..report.scopes import TEST, Scopes
from ..wrapping import after_import, wrap

if TYPE_CHECKING:
    from .postgres import Postgres
    from .sqlite import SQLite
    from .statements import Statements


def read_offer(plan: Plan) -> Any:
    """Return what tbase says about the copies. Each retry gets its own."""
    with open(f"{plan.folder}/databases.json", "rb") as file:
        return json.load(file)


class Databases:
    """Wraps the making and the dropping of test databases."""

    def __init__(self, plan: Plan, scopes: Scopes) -> None:
        self.plan, self.scopes = plan, scopes
        self.making: tuple[SQLite | Postgres, Statements] | None = None
        """The database that is being made, until its migrations are applied."""
        self.servers: dict[str, Postgres] = {}

    def install(self) -> None:
        """Call this once the test databases have their names."""
        after_import("django.db.backends.base.creation", self._patch_creation)
        after_import("django.db.migrations.executor", self._patch_executor)
        if self.plan.files == []:
            self._sweep()

    def _patch_creation(self, module: Any) -> None:
        wrap(module.BaseDatabaseCreation, "create_test_db", self._create)
        wrap(module.BaseDatabaseCreation, "clone_test_db", self._clone)
        wrap(module.BaseDatabaseCreation, "destroy_test_db", self._destroy)

    def _patch_executor(self, module: Any) -> None:
        wrap(module.MigrationExecutor, "migrate", self._migrate)

    def _sweep(self) -> None:
        """Drop what earlier runs have left on the servers in the settings. A run of no files is for that."""
        conf = sys.modules.get("django.conf")
        if conf and conf.settings.configured:
            from django.db import connections

            for connection in connections.all():
                self._open(connection)

    def _open(self, connection: Any) -> SQLite | Postgres | None:
        """Return what copies this database, if anything can. Whatever is wrong, Django will tell."""
        from .sqlite import SQLite

        offer = read_offer(self.plan)
        with suppress(Exception):
            if connection.vendor == "sqlite":
                os.makedirs(offer["folder"], 0o700, exist_ok=True)
                return SQLite(connection, offer["folder"])
            if connection.vendor == "postgresql":
                from .postgres import Postgres

                os.makedirs(offer["folder"], 0o700, exist_ok=True)
                server = self.servers[connection.alias] = Postgres(
                    connection, offer["folder"], self.plan.slot
                )
                server.sweep(offer["keep"])
                return server
        return None

    def _create(self, original: Any, creation: Any, *args: Any, **named: Any) -> Any:
        from .statements import Statements

        connection = creation.connection
        is_runners = not (named.get("keepdb") or TEST in self.scopes.open[-1:])
        copier = self._open(connection) if is_runners else None
        if copier is None:
            return original(creation, *args, **named)
        self._mark(connection, creation._get_test_db_name())
        statements = Statements(connection.alias)
        self.making = copier, statements
        try:
            with statements.following():
                return original(creation, *args, **named)
        finally:
            self.making = None

    def _mark(self, connection: Any, name: str) -> None:
        # A database whose name tbase did not give may be the user's own.
        if (server := self.servers.get(connection.alias)) and f"_{self.plan.slot}" in name:
            server.mark(name)

    def _clone(self, original: Any, creation: Any, suffix: str, *args: Any, **named: Any) -> Any:
        if creation.connection.alias in self.servers:
            self._mark(creation.connection, creation.get_test_db_clone_settings(suffix)["NAME"])
        return original(creation, suffix, *args, **named)

    def _destroy(self, original: Any, creation: Any, *args: Any, **named: Any) -> Any:
        server = self.servers.get(creation.connection.alias)
        if server is None:
            return original(creation, *args, **named)
        suffix = named.get("suffix")
        settings = (
            creation.get_test_db_clone_settings(suffix) if suffix else creation.connection.settings_dict
        )
        name = settings["NAME"]
        original(creation, *args, **named)
        return server.unmark(name)

    def _migrate(self, original: Any, executor: Any, targets: Any, *args: Any, **named: Any) -> Any:
        making, self.making = self.making, None
        steps, state, connection = named.get("plan"), named.get("state"), executor.connection
        # Coverage has to see the migrations run.
        is_unusual = self.plan.coverage or named.get("fake") or connection.in_atomic_block
        if is_unusual or not (making and making[0].connection is connection and steps and state):
            return original(executor, targets, *args, **named)
        (copier, statements), offer = making, read_offer(self.plan)
        key = _key(copier, statements, steps)
        if key in offer["usable"] and self._restore(copier, offer["usable"][key], offer["folder"]):
            # Changing the models is much faster before they are rendered.
            vars(state).pop("apps", None)
            for migration, _ in steps:
                migration.mutate_state(state, preserve=False)
            return state
        id = _digest(key, offer["token"])
        return self._apply(lambda: original(executor, targets, *args, **named), copier, statements, key, id)

    def _restore(self, copier: SQLite | Postgres, id: str, folder: str) -> bool:
        """Take a copy, and report what making it used."""
        try:
            with open(f"{folder}/{id}.json", "rb") as file:
                described = json.load(file)
        except OSError:  # Another run has just removed it.
            return False
        is_restored = copier.restore(id)
        self.scopes.journal.write("database", "restored" if is_restored else "lost", id, {})
        if is_restored:
            self.scopes.journal.write("packages", described["packages"])
            if self.plan.traced:
                from ..tracing.databases import replay

                replay(described["trace"], described["packages"])
        return is_restored

    def _apply(
        self, migrate: Callable[[], Any], copier: SQLite | Postgres, statements: Statements, key: str, id: str
    ) -> Any:
        """Apply the migrations, and keep a copy if it holds all that they did."""
        watcher, modules = self.scopes.watcher, set(sys.modules)
        if self.plan.traced:
            from ..tracing.databases import traced

            migrate = traced(migrate, id)
        statements.used_others, watcher.effects = False, set()
        try:
            state = migrate()
        finally:
            effects, watcher.effects = watcher.effects, None
        if not (effects or statements.used_others) and copier.save(id):
            facts = {
                "key": key,
                "holds_the_time": statements.may_hold_the_time,
                "packages": [name for name in sys.modules.keys() - modules if "." not in name],
                "modules": list(module_files().values()),
            }
            self.scopes.journal.write("database", "saved", id, facts)
        return state


def _key(copier: SQLite | Postgres, statements: Statements, steps: Any) -> str:
    """Return a digest of what is about to be migrated, and how, as far as no trace shows it."""
    from django.conf import settings

    database = copier.connection.settings_dict
    return _digest(
        copier.identity,
        copier.connection.alias,
        settings.SETTINGS_MODULE,
        database["ENGINE"],
        *(database["TEST"].get(name) for name in ("CHARSET", "TEMPLATE")),
        statements.digest.hexdigest(),
        [(type(migration).__module__, migration.name, backwards) for migration, backwards in steps],
    )


def _digest(*parts: object) -> str:
    import hashlib

    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
