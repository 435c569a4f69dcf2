#!/bin/sh
# Pushes twice to a throwaway copy of examples/shop, where test_discount already fails on main.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT
export PATH="$here/../.venv/bin:$PATH" TBASE_HOME="$top/tbase" GIT_CONFIG_GLOBAL="$top/gitconfig"
git config --global user.name Example
git config --global user.email example@example.com
# So that each push below runs its own tests, and nothing outlives this script.
git config --global tbase.ahead false

step() {
    printf '\n$ %s\n' "$*"
    "$@"
}

change() {
    sed "$2" shop/cart.py >"$top/cart.py"
    cp "$top/cart.py" shop/cart.py
    step git commit -qam "$1"
}

cp -R "$here/shop" "$top/shop"
cd "$top/shop"
git init -q -b main
ln -s "$here/../.venv" .venv
echo .venv >>.git/info/exclude
git add -A
git commit -qm "Open the shop"
git clone -q --bare . ../origin.git
git remote add origin ../origin.git
git fetch -q

git tbase install >/dev/null
step git tbase baseline
step git switch -qc feature-x

change "Tidy label" 's/return f".*"/return "$%.2f" % price/'
step git push -q origin feature-x

change "Simplify total" 's/sum(prices)/max(prices)/'
if step git push -q origin feature-x; then
    echo "The second push should have been blocked." >&2
    exit 1
fi
