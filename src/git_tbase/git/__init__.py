"""All access to git, through the git command and pygit2."""
