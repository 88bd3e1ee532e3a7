# Sourced by the other scripts: makes .venv, and installs the package with the extras named in $1.
cd "$(dirname "${BASH_SOURCE[0]}")/.."

if [ ! -x .venv/bin/pip ]; then
  for python in python3 python3.11 python3.12 python3.13 python3.14 ""; do
    [ -n "$python" ] || { echo "es_rank needs Python 3.11 or later on the PATH." >&2; exit 1; }
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
  done
  "$python" -m venv --clear .venv
fi

stamp=".venv/installed-$1"
if ! cmp -s pyproject.toml "$stamp"; then
  echo "Installing es-rank[$1] into .venv" >&2
  .venv/bin/pip install --quiet --editable ".[$1]"
  cp pyproject.toml "$stamp"
fi
export PATH="$PWD/.venv/bin:$PATH"
