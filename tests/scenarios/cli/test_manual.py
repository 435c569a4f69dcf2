"""The man page and the completions, through the real man, bash and zsh."""

from pathlib import Path

import pytest

from support import tools

GIT_COMPLETION = Path("/usr/share/bash-completion/completions/git")
BASH = """
    source "$2"
    source <(git tbase completion bash)
    COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDS=($1)
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    [[ $(complete -p "${COMP_WORDS[0]}") =~ -F\\ ([^ ]+) ]] && "${BASH_REMATCH[1]}"
    echo "${COMPREPLY[@]}"
"""
# Completion needs a terminal. The second key prints what the first has made of the line.
ZSH = """
    zmodload zsh/zpty
    zpty shell zsh -fi
    zpty -w shell "$1"
    zpty -w shell 'show() { print "<<$BUFFER>>"; exit }; zle -N show; bindkey "^T" show; print RE""ADY'
    zpty -r shell line '*READY*'
    zpty -w -n shell "$2"$'\\t\\C-T'
    zpty -r shell line '*<<git*>>*'
    print -r -- "${${line##*<<}%%>>*}"
"""
COMPINIT = "autoload -U compinit; compinit -u -D"
EVALUATED = f'{COMPINIT}; eval "$(git tbase completion zsh)"'
FROM_A_FILE = f"git tbase completion zsh > ~/_git-tbase; fpath+=(~); {COMPINIT}"


def test_help_opens_the_man_page_of_an_installed_wheel(empty):
    tools.need("man")
    venv = empty.top / "installed"
    tools.uv("build", "--wheel", "--out-dir", empty.top, tools.CHECKOUT)
    tools.uv("venv", "--python", tools.interpreter(), venv)
    tools.uv("pip", "install", "--python", venv / "bin/python", "--no-deps", *empty.top.glob("*.whl"))
    empty.activate(venv)

    run = empty.tbase("--help")

    assert run.status == 0, run.output
    assert all(words in run.stdout for words in ("GIT-TBASE(1)", "git-tbase doctor", "--against NAME"))


@pytest.mark.parametrize(
    ("line", "offers"),
    [("git tbase d", "delta doctor"), ("git -C . tbase delta --ag", "--against"), ("git-tbase wh", "why")],
)
def test_bash_completes_commands_and_flags(empty, line, offers):
    if not GIT_COMPLETION.exists():
        tools.missing("git's completion for bash")

    assert empty.run("bash", "-c", BASH, "bash", line, GIT_COMPLETION).stdout.strip() == offers


@pytest.mark.parametrize(
    ("setup", "line", "completed"),
    [
        (EVALUATED, "git tbase delta --ag", "--against"),
        (EVALUATED, "git-tbase wh", "why"),
        (FROM_A_FILE, "git tbase import r", "records"),
        (FROM_A_FILE, "git-tbase wh", "why"),
    ],
)
def test_zsh_completes_flags_and_files(empty, setup, line, completed):
    empty.write({"records": ""})

    run = empty.run(tools.need("zsh"), "-fc", ZSH, "zsh", setup, line)

    assert run.stdout.split()[-1] == completed
