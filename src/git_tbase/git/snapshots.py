"""The content of a commit or of the working tree, read without writing anything."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterable
from pathlib import Path

from git_tbase.core.model import Files, Snapshot, changed_paths, digest, to_bytes
from git_tbase.git.command import ask, attempt, fields, git
from git_tbase.git.repository import Repository, discover

GITLINK, SYMLINK, EXECUTABLE, REGULAR = "160000", "120000", "100755", "100644"

# Tools leave these behind; untracked, they are never content, even where .gitignore forgets them.
_LEFTOVERS = ("__pycache__/", ".pytest_cache/", "*.egg-info/", "node_modules/", ".DS_Store")
_EXCLUDE = ("--exclude-standard", *(f"--exclude={pattern}" for pattern in _LEFTOVERS))


def of_commit(repo: Repository, commit: str) -> Snapshot:
    files, submodules = _tree(repo.root, commit)
    return Snapshot(_identity(files), commit, files, submodules=submodules)


def of_worktree(repo: Repository, filters: Path, head: Snapshot | None = None) -> Snapshot:
    """`filters` is where git-lfs may put what it reads, which would otherwise go in `.git`."""
    head = head or of_commit(repo, ask(repo.root, "rev-parse", "HEAD") or "HEAD")
    files, sparse = _working_files(repo, filters, len(head.commit))
    dirty = changed_paths(head.files, files)
    return Snapshot(
        _identity(files) if dirty else head.id, head.commit, files, dirty, head.submodules, sparse
    )


def ignored(repo: Repository) -> list[str]:
    """Ignored files, and wholly ignored folders with a trailing slash."""
    return fields(git(repo.root, "ls-files", "-z", "--others", "--ignored", "--directory", *_EXCLUDE))


def blob_id(entry: str) -> str:
    return entry.partition(" ")[2]


def blobs(repo: Repository, ids: Iterable[str], submodules: Iterable[str] = ()) -> dict[str, bytes]:
    """The content of those blobs that the repository or one of its submodules still has."""
    found: dict[str, bytes] = {}
    wanted = set(ids)
    for folder in ("", *submodules):
        if missing := wanted - found.keys():
            output = attempt(repo.root / folder, "cat-file", "--batch", stdin="\n".join(missing).encode())
            found.update(_batch(output.stdout))
    return found


def read(root: Path, path: str) -> bytes:
    """A working file as git sees it: for a link, its target."""
    file = root / path
    return to_bytes(os.readlink(file)) if file.is_symlink() else file.read_bytes()


def _batch(output: bytes) -> Iterable[tuple[str, bytes]]:
    start = 0
    while (end := output.find(b"\n", start)) > 0:
        name, kind, *size = output[start:end].decode().split()
        start = end + 1
        if size:
            if kind == "blob":
                yield name, output[start : start + int(size[0])]
            start += int(size[0]) + 1


def _identity(files: Files) -> str:
    return digest("\0".join(f"{files[path]} {path}" for path in sorted(files)))


def _tree(root: Path, commit: str) -> tuple[dict[str, str], dict[str, str]]:
    files: dict[str, str] = {}
    submodules: dict[str, str] = {}
    for item in fields(git(root, "ls-tree", "-r", "-z", "--full-tree", commit)):
        facts, _, path = item.partition("\t")
        mode, _, name = facts.split(" ")
        if mode == GITLINK and _checked_out(root / path) and ask(root / path, "cat-file", "-t", name):
            inner, nested = _tree(root / path, name)
            files.update(_under(path, inner))
            submodules.update({path: name, **_under(path, nested)})
        else:
            files[path] = f"{mode} {name}"
    return files, submodules


def _checked_out(submodule: Path) -> bool:
    return (submodule / ".git").exists()


def _under(folder: str, entries: Files) -> dict[str, str]:
    return {f"{folder}/{path}": entry for path, entry in entries.items()}


def _working_files(repo: Repository, filters: Path, id_length: int) -> tuple[dict[str, str], bool]:
    options = ("-c", f"lfs.storage={filters}", "-c", "core.safecrlf=false")
    listing = ("ls-files", "-z", "--stage", "-v", "--cached", "--modified", "--others", *_EXCLUDE)
    files: dict[str, str] = {}
    doubtful, untracked, sparse = set(), [], False
    for item in fields(git(repo.root, *options, *listing)):
        tag, rest = item[0], item[2:]
        if tag == "?":
            untracked.append(rest)
            continue
        facts, _, path = rest.partition("\t")
        files[path] = facts.rpartition(" ")[0]
        if tag in "Ss" and not os.path.lexists(repo.root / path):
            sparse = True
        elif tag != "H":  # modified, unmerged, or a file that git was told not to look at
            doubtful.add(path)

    environments = tuple(
        path.removesuffix("pyvenv.cfg") for path in untracked if path.endswith("/pyvenv.cfg")
    )
    doubtful.update(path for path in untracked if not path.startswith(environments))
    links = [path for path, entry in files.items() if entry.startswith(GITLINK)]
    _look_at(repo, doubtful.difference(links), files, options, id_length)
    for path in links:
        if _checked_out(repo.root / path):
            inner, inner_sparse = _working_files(
                discover(repo.root / path), filters, len(blob_id(files[path]))
            )
            del files[path]
            files.update(_under(path, inner))
            sparse |= inner_sparse
    return files, sparse


def _look_at(
    repo: Repository, paths: Collection[str], files: dict[str, str], options: Iterable[str], id_length: int
) -> None:
    """Puts what is on disk at `paths` in place of what the index says."""
    modes = {}
    for path in paths:
        indexed = files.pop(path, REGULAR)[:6]
        try:
            mode = os.lstat(repo.root / path).st_mode
        except (FileNotFoundError, NotADirectoryError):
            continue
        if stat.S_ISLNK(mode):
            target = read(repo.root, path)
            algorithm = hashlib.sha1 if id_length == 40 else hashlib.sha256
            name = algorithm(b"blob %d\0%b" % (len(target), target)).hexdigest()
            files[path] = f"{SYMLINK} {name}"
        elif stat.S_ISREG(mode):
            on_disk = EXECUTABLE if mode & stat.S_IXUSR else REGULAR
            modes[path] = indexed if repo.setting("core.filemode") == "false" else on_disk
    if modes:
        quoted = to_bytes("".join(f'"{_escape(path)}"\n' for path in modes))
        names = git(repo.root, *options, "hash-object", "--stdin-paths", stdin=quoted).decode().split()
        files.update({path: f"{modes[path]} {name}" for path, name in zip(modes, names, strict=True)})


def _escape(path: str) -> str:
    return path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
