"""The content of a commit or of the working tree, read without writing anything."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterable
from pathlib import Path

from git_tbase.core.debug import log
from git_tbase.core.errors import SetupError
from git_tbase.core.model import STAGED, Files, Snapshot, changed_paths, digest, to_bytes
from git_tbase.git.command import NO_DOWNLOAD, ask, attempt, fields, git
from git_tbase.git.large_files import LargeFile, is_large
from git_tbase.git.partial_clones import downloads_of
from git_tbase.git.repository import Repository, discover
from git_tbase.system.folders import Folders

GITLINK, SYMLINK, EXECUTABLE, REGULAR = "160000", "120000", "100755", "100644"

# Unless they are tracked, these are no part of a snapshot, even where .gitignore forgets them.
_TOOL_OUTPUT = ("__pycache__/", ".pytest_cache/", "*.egg-info/", "node_modules/", ".DS_Store")
_EXCLUDE = ("--exclude-standard", *(f"--exclude={pattern}" for pattern in _TOOL_OUTPUT))


def of_commit(repo: Repository, commit: str) -> Snapshot:
    """Take the snapshot of a commit or of `STAGED`, with the files of its submodules that are checked out."""
    if commit == STAGED:
        return _of_index(repo)
    files, submodules = _with_submodules(repo.root, _entries(repo.root, commit))
    return Snapshot(_snapshot_id(files), commit, files, submodules=submodules)


def _of_index(repo: Repository) -> Snapshot:
    """Take the snapshot of what `git commit` would commit now."""
    head = ask(repo.root, "rev-parse", "HEAD") or "HEAD"
    entries = _entries(repo.root, head)
    committed, _ = _with_submodules(repo.root, entries)
    # A file after `git add -N` is in the index, but no commit takes it.
    options = (
        "--cached",
        "--raw",
        "-z",
        "--no-renames",
        "--ita-invisible-in-index",
        "--ignore-submodules=none",
    )
    items = fields(git(repo.root, "diff-index", *options, head, "--", env=_index_in_use()))
    for facts, path in zip(items[::2], items[1::2], strict=True):
        _, mode, _, name, status = facts.split(" ")
        if status == "U":
            raise SetupError("unmerged", f"{path} has a conflict", "resolve it, and then git add it")
        if status == "D":
            del entries[path]
        else:
            entries[path] = f"{mode} {name}"
    files, submodules = _with_submodules(repo.root, entries)
    return Snapshot(_snapshot_id(files), head, files, changed_paths(committed, files), submodules)


def _index_in_use() -> dict[str, str]:
    """`git commit -a` and `git commit FILE` name an index of their own to their hooks."""
    return {name: os.environ[name] for name in ["GIT_INDEX_FILE"] if name in os.environ}


def as_checked_out(repo: Repository, snapshot: Snapshot, path: str) -> bytes:
    """The content that a checkout would give a staged file: after filters, and with its line ends."""
    entry = snapshot.files[path]
    folder = max((one for one in snapshot.submodules if path.startswith(f"{one}/")), key=len, default="")
    inner = path.removeprefix(f"{folder}/")
    how = ["blob"] if entry.startswith(SYMLINK) else ["--filters", f"--path={inner}"]
    return git(repo.root / folder, "cat-file", *how, blob_id(entry))


def of_worktree(repo: Repository, folders: Folders, head: Snapshot | None = None) -> Snapshot:
    """Take the snapshot of the worktree: its tracked files, and untracked ones that are not ignored.

    `head` is HEAD's snapshot, if the caller has it already.
    """
    head = head or of_commit(repo, ask(repo.root, "rev-parse", "HEAD") or "HEAD")
    files, sparse = _working_files(repo, folders, len(head.commit))
    dirty = changed_paths(head.files, files)
    return Snapshot(
        _snapshot_id(files) if dirty else head.id, head.commit, files, dirty, head.submodules, sparse
    )


def ignored(repo: Repository) -> list[str]:
    """List the ignored files. A wholly ignored folder is one item, with a trailing slash."""
    return fields(git(repo.root, "ls-files", "-z", "--others", "--ignored", "--directory", *_EXCLUDE))


def untracked(repo: Repository) -> list[str]:
    """List what is neither tracked nor ignored. A folder, even an empty one, is one item with a slash."""
    return fields(git(repo.root, "ls-files", "-z", "--others", "--directory", *_EXCLUDE))


def blob_id(entry: str) -> str:
    """The id in a "MODE BLOB_ID" entry."""
    return entry.partition(" ")[2]


def blobs(repo: Repository, ids: Iterable[str], submodules: Iterable[str] = ()) -> dict[str, bytes]:
    """The content of those blobs that the repository or one of its submodules still has."""
    found: dict[str, bytes] = {}
    wanted = set(ids)
    for folder in ("", *submodules):
        missing = wanted - found.keys()
        if missing:
            request = "\n".join(missing).encode()
            output = attempt(repo.root / folder, "cat-file", "--batch", stdin=request, env=NO_DOWNLOAD)
            found.update(_parse_cat_file(output.stdout))
    return found


def committed_file(repo: Repository, commit: str, path: str) -> bytes | None:
    """The content of one file of a commit, or None if it has none. A partial clone downloads it."""
    name = f"{commit}:{path}"
    if commit == STAGED:
        done = attempt(repo.root, "cat-file", "blob", name, env=_index_in_use())
        return None if done.returncode else done.stdout
    found = blobs(repo, [name])
    if not found and (downloads := downloads_of(repo, commit)):
        found = dict(_parse_cat_file(downloads.git("cat-file", "--batch", stdin=to_bytes(name))))
    return next(iter(found.values()), None)


def read(root: Path, path: str) -> bytes:
    """Read a working file as git sees it: the content of a link is its target's path."""
    file = root / path
    return to_bytes(os.readlink(file)) if file.is_symlink() else file.read_bytes()


def _parse_cat_file(output: bytes) -> Iterable[tuple[str, bytes]]:
    """Yield each blob's id and content. `cat-file --batch` prints "ID TYPE SIZE" or "ID missing"."""
    start = 0
    while (end := output.find(b"\n", start)) > 0:
        name, kind, *size = output[start:end].decode().split()
        start = end + 1
        if size:
            if kind == "blob":
                yield name, output[start : start + int(size[0])]
            start += int(size[0]) + 1


def _snapshot_id(files: Files) -> str:
    return digest("\0".join(f"{files[path]} {path}" for path in sorted(files)))


def _entries(root: Path, commit: str) -> dict[str, str]:
    """The "MODE ID" of each file and submodule of a commit."""
    entries = {}
    for item in fields(_ls_tree(root, commit)):
        facts, _, path = item.partition("\t")
        mode, _, name = facts.split(" ")
        entries[path] = f"{mode} {name}"
    return entries


def _with_submodules(root: Path, entries: Files) -> tuple[dict[str, str], dict[str, str]]:
    """The files that `entries` stand for, and the commit of each submodule whose files are among them."""
    files: dict[str, str] = {}
    submodules: dict[str, str] = {}
    for path, entry in entries.items():
        name = entry.startswith(GITLINK) and _checked_out(root / path) and blob_id(entry)
        if name and ask(root / path, "cat-file", "-t", name):
            inner, nested = _with_submodules(root / path, _entries(root / path, name))
            files.update(_prefixed(path, inner))
            submodules.update({path: name, **_prefixed(path, nested)})
        else:
            files[path] = entry
    return files, submodules


def _ls_tree(root: Path, commit: str) -> bytes:
    """List a commit's tree, which a treeless clone may have to download."""
    command = ("ls-tree", "-r", "-z", "--full-tree", commit)
    try:
        return git(root, *command, env=NO_DOWNLOAD)
    except SetupError as error:
        downloads = downloads_of(discover(root), commit)
        if downloads is None:
            raise
        log.debug("the partial clone lacks a tree: %s", error)
        return downloads.git(*command)


def _checked_out(submodule: Path) -> bool:
    return (submodule / ".git").exists()


def _prefixed(folder: str, entries: Files) -> dict[str, str]:
    return {f"{folder}/{path}": entry for path, entry in entries.items()}


def _working_files(repo: Repository, folders: Folders, id_length: int) -> tuple[dict[str, str], bool]:
    """The files of the worktree, and whether a sparse checkout leaves any of them off the disk."""
    options = ("-c", f"lfs.storage={folders.lfs}", "-c", "core.safecrlf=false")
    listing = ("ls-files", "-z", "--stage", "-v", "--cached", "--modified", "--others", *_EXCLUDE)
    files: dict[str, str] = {}
    to_hash = set()
    untracked = []
    sparse = False
    for item in fields(git(repo.root, *options, *listing)):
        tag, rest = item[0], item[2:]
        if tag == "?":
            untracked.append(rest)
            continue
        facts, _, path = rest.partition("\t")
        files[path] = facts.rpartition(" ")[0]
        # The tags of `ls-files -v`: H is unchanged, S is skip-worktree, lower case is assume-unchanged.
        if tag in "Ss" and not os.path.lexists(repo.root / path):
            sparse = True
        elif tag != "H":  # modified, unmerged, or a file that git was told not to look at
            to_hash.add(path)

    # A virtual environment is left out even if nothing ignores it.
    environments = tuple(
        path.removesuffix("pyvenv.cfg") for path in untracked if path.endswith("/pyvenv.cfg")
    )
    to_hash.update(path for path in untracked if not path.startswith(environments))
    submodules = [path for path, entry in files.items() if entry.startswith(GITLINK)]
    _update_from_disk(repo, to_hash.difference(submodules), files, options, id_length, folders)
    for path in submodules:
        if _checked_out(repo.root / path):
            inner, inner_sparse = _working_files(
                discover(repo.root / path), folders, len(blob_id(files[path]))
            )
            del files[path]
            files.update(_prefixed(path, inner))
            sparse |= inner_sparse
    return files, sparse


def _update_from_disk(
    repo: Repository,
    paths: Collection[str],
    files: dict[str, str],
    options: Iterable[str],
    id_length: int,
    folders: Folders,
) -> None:
    """Replace the entries of `paths` in `files` by what is on disk, and drop those that are deleted."""
    modes = {}
    for path in paths:
        mode_in_index = files.pop(path, REGULAR)[:6]
        try:
            mode = os.lstat(repo.root / path).st_mode
        except (FileNotFoundError, NotADirectoryError) as error:
            log.debug("deleted from the worktree: %s", error)
            continue
        if stat.S_ISLNK(mode):
            # `git hash-object` would follow the link.
            target = read(repo.root, path)
            algorithm = hashlib.sha1 if id_length == 40 else hashlib.sha256
            name = algorithm(b"blob %d\0%b" % (len(target), target)).hexdigest()
            files[path] = f"{SYMLINK} {name}"
        elif stat.S_ISREG(mode):
            on_disk = EXECUTABLE if mode & stat.S_IXUSR else REGULAR
            modes[path] = mode_in_index if repo.setting("core.filemode") == "false" else on_disk
    names = _blob_ids(repo, modes, options, folders)
    files.update({path: f"{mode} {names[path]}" for path, mode in modes.items()})


def _blob_ids(
    repo: Repository, paths: Collection[str], options: Iterable[str], folders: Folders
) -> dict[str, str]:
    """The ids that `git add` would give regular files. A large file is read once for each change."""
    large = {
        path: LargeFile(repo.root / path, folders.large_files) for path in paths if is_large(repo.root / path)
    }
    names = {path: name for path, file in large.items() if (name := file.known_id())}
    unknown = [path for path in paths if path not in names]
    if unknown:
        quoted = to_bytes("".join(f'"{_escape(path)}"\n' for path in unknown))
        output = git(repo.root, *options, "hash-object", "--stdin-paths", stdin=quoted)
        names.update(zip(unknown, output.decode().split(), strict=True))
    for path in large.keys() & unknown:
        large[path].remember(names[path])
    return names


def _escape(path: str) -> str:
    """Escape a path for git's C-style quotes."""
    return path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
