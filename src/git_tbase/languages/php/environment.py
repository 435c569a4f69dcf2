"""PHP's part in preparing a run: vendor is copied into a scratch checkout, and gets a new autoloader."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from git_tbase.scratch.environment import Environment, SetupStep

if TYPE_CHECKING:
    from git_tbase.scratch.context import RunContext


class ComposerEnvironment(Environment):
    """The packages that Composer installed."""

    caches = (r"\.phpunit\.cache/", r"\.phpunit\.result\.cache")
    files_with_paths = (r"(.*/)?vendor/(autoload|composer/[^/]+)\.php",)

    def is_package_folder(self, folder: Path) -> bool:
        return folder.name == "vendor" and os.path.isfile(folder / "autoload.php")

    def setup_steps(self, context: "RunContext", package_folders: Iterable[str]) -> Iterator[SetupStep]:
        """Rebuild each autoloader. It lists the worktree's classes, and the checkout's may differ.

        Without `--dev`, Composer leaves out `autoload-dev` unless it finds that dev packages were installed.
        """
        for folder in (context.root / path for path in package_folders):
            is_composers = folder.name == "vendor" and folder.with_name("composer.json").is_file()
            if is_composers and shutil.which("composer", path=context.env["PATH"]):
                command = ("composer", "dump-autoload", "--no-interaction", "--no-scripts", "--dev")
                yield SetupStep("`composer dump-autoload`", command, folder.parent)
