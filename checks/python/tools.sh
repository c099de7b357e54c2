# Sourced. Installs the Python tools under the target folder, and goes to the repository's root.
cd "$(dirname "$0")/../.." || exit
target=${CARGO_TARGET_DIR:-$PWD/target}
tools=$target/python-tools
[ -x "$tools/bin/pip" ] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --disable-pip-version-check \
  maturin==1.17.3 mypy==2.5.0 pytest==9.2.0 ruff==0.17.8
export PYTHONDONTWRITEBYTECODE=1
