"""The config file of a scratch checkout: the clone's own settings, as far as they are safe to copy."""

import re
from collections.abc import Iterable

from git_tbase.git.command import attempt, fields
from git_tbase.git.repository import Repository
from git_tbase.git.worktrees import worktrees

Setting = tuple[str, str]

# How the user's repository is stored and looked after, and programs that expect to find that repository.
_ABOUT_THE_REPOSITORY = re.compile(
    r"(extensions|gc|maintenance|index|include|includeif|hook|filter|lfs|safe|tbase)\..+"
    r"|core\.(bare|worktree|repositoryformatversion|sharedrepository|hookspath|fsmonitor.*|sparsecheckout.*"
    r"|splitindex|untrackedcache|trustctime|alternaterefs.+)|remote\..+\.(promisor|partialclonefilter)"
)
_MAY_HOLD_CREDENTIALS = re.compile(
    r"(alias|credential|https?|imap|sendemail|url)\..+|core\.(askpass|gitproxy|sshcommand)"
    r"|.+\.[^.]*(auth(?!or)|authoriz|cookie|credential|header|pass|proxy|secret|token|(?<!signing)key)[^.]*"
    r"|.+\.(pat|pw|pwd)"
)
_URL = re.compile(r"(?P<scheme>\w[\w+.-]*)://(?:(?P<user>[^/\s:]*)(?::[^/\s]*)?@)?(?P<rest>[^?#\s]*)\S*")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def own_settings(commit: str) -> list[Setting]:
    """Return what a repository of tbase's needs, if its object ids are as long as `commit`."""
    # ctime is not trusted, because the files are moved into place after git has noted their times.
    settings = [("core.trustctime", "false"), ("gc.auto", "0"), ("maintenance.auto", "false")]
    if len(commit) == 64:
        return [("core.repositoryformatversion", "1"), ("extensions.objectformat", "sha256"), *settings]
    return [("core.repositoryformatversion", "0"), *settings]


def for_tests(repo: Repository) -> list[Setting]:
    """Return the settings that git has in the worktree and would lack elsewhere, without any secret."""
    scopes = {"local", "worktree"}
    # What these include depends on where the repository is.
    if any(key.startswith("includeif.") for key in repo.config):
        scopes |= {"system", "global"}
    real_paths = [str(folder) for folder in (*worktrees(repo), repo.common_dir)]
    names_real_path = re.compile(rf"({'|'.join(map(re.escape, real_paths))})(?![\w.-])").search
    listed = fields(attempt(repo.root, "config", "--list", "-z", "--show-scope").stdout)
    settings = []
    for scope, item in zip(listed[::2], listed[1::2], strict=True):
        key, has_value, value = item.partition("\n")
        is_unsafe = _ABOUT_THE_REPOSITORY.fullmatch(key) or _MAY_HOLD_CREDENTIALS.fullmatch(key)
        if scope in scopes and not (is_unsafe or names_real_path(value) or without_logins(key) != key):
            settings.append((key, without_logins(value) if has_value else "true"))
    return settings


def text_of(settings: Iterable[Setting]) -> str:
    """Return `settings` in the syntax of a config file."""
    text = ""
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, has_subsection, name = rest.rpartition(".")
        if has_subsection:
            section += f' "{subsection.translate(_ESCAPES)}"'
        text += f'[{section}]\n\t{name} = "{value.translate(_ESCAPES)}"\n'
    return text


def without_logins(text: str) -> str:
    """Take the login and the query out of each URL. Only for ssh is the user's name never a token."""

    def cleaned(url: re.Match[str]) -> str:
        user = f"{url['user']}@" if url["user"] and "ssh" in url["scheme"] else ""
        return f"{url['scheme']}://{user}{url['rest']}"

    return _URL.sub(cleaned, text)
