# Sourced by the other scripts: makes .venv with dtc and the given extras, unless it is up to date.
cd "$(dirname "$0")/.."
stamp=".venv/installed-${1:-dtc}"
if ! cmp -s pyproject.toml "$stamp"; then
    "${PYTHON:-python3}" -m venv .venv
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable ".${1:+[$1]}"
    cp pyproject.toml "$stamp"
fi
PATH="$PWD/.venv/bin:$PATH"
