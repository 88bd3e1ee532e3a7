# Sourced by the other scripts: makes .venv, and installs the package with the extras named in $1.
cd "$(dirname "${BASH_SOURCE[0]}")/.."

version=$(cat .python-version)
if [ ! -x ".venv/bin/pip$version" ]; then
  command -v "python$version" >/dev/null || { echo "es_rank needs python$version on the PATH." >&2; exit 1; }
  "python$version" -m venv --clear .venv
fi

stamp=".venv/installed-$1"
if ! cmp -s pyproject.toml "$stamp"; then
  echo "Installing es-rank[$1] into .venv" >&2
  .venv/bin/pip install --quiet --editable ".[$1]"
  cp pyproject.toml "$stamp"
fi
export PATH="$PWD/.venv/bin:$PATH"
