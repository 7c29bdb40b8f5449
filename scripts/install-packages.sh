#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing.
set -euo pipefail

# Elsewhere the packages have other names, and CMake reports what it lacks.
command -v apt-get >/dev/null || exit 0

missing=()
for package in "$@"; do
  status=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null || true)
  [[ $status == installed* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing missing packages with apt-get: ${missing[*]}"
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "error: that needs root or sudo. Install them, and run make again." >&2
    exit 1
  fi
  apt=(sudo "${apt[@]}")
fi
# One stale third-party source must not stop the build.
"${apt[@]}" update || echo "warning: some package lists were not updated" >&2
if ! "${apt[@]}" install -y --no-install-recommends "${missing[@]}"; then
  echo "error: the packages were not installed. Debian 12 has LLVM 22 in" \
    "bookworm-security; docs/building.md says how to use another MLIR." >&2
  exit 1
fi
