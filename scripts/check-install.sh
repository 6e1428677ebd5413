#!/usr/bin/env bash
# Tries both ways to install, as a user would: this platform's release archive, and
# `make install` in a clone. Each program then runs in an empty folder, with an empty home.
set -euo pipefail
cd "$(dirname "$0")/.."

version=v0.0.0-check
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/empty"

# says PROGRAM 'ARGUMENTS' PHRASE... runs it, and wants exit code 0 and each phrase in its output.
says() {
  local program=$1 arguments output phrase
  read -ra arguments <<<"$2"
  output=$(cd "$work/empty" && env -i HOME="$work/empty" "$program" "${arguments[@]}")
  for phrase in "${@:3}"; do
    if [[ $output != *"$phrase"* ]]; then
      printf '%s\n\n%s %s does not say: %s\n' "$output" "$program" "$2" "$phrase" >&2
      exit 1
    fi
  done
}

works() {
  local program=$1 dump=$2
  says "$program" version "$version"
  says "$program" demo 'Deployment ml/gpu-app: 3 pods Pending' 'kubectl -n ml patch deployment gpu-app' \
    '[CRITICAL, demo] Node worker-2: not ready' 'Rename LEGDER_URL to LEDGER_URL' 'incidents fired' 'db-0 is stuck Terminating'
  says "$program" 'explain checkout -f -' 'its selector app=chekout matches no pod' 'kubectl -n shop patch service checkout' <"$dump"
  cp "$dump" "$work/shop.yaml"
  says "$program" 'explain checkout -f ../shop.yaml -o json' '"code": "service-selector"' '"checked": true'
  if [[ -n $(ls -A "$work/empty") ]]; then
    echo "$program left files behind: $(ls -A "$work/empty")" >&2
    exit 1
  fi
  echo "ok  ${program#"$work/"}"
}

platform=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
name=k8sdiag_${version}_${platform/\//_}
make -s dist VERSION=$version PLATFORMS="$platform" DIST="$work/dist" >/dev/null
(cd "$work/dist" && if command -v sha256sum >/dev/null; then sha256sum -c checksums.txt; else shasum -a 256 -c checksums.txt; fi)
tar -C "$work" -xzf "$work/dist/$name.tar.gz"
works "$work/$name/k8sdiag" "$work/$name/docs/example-shop.yaml"

# The clone comes from a commit of the files as they are now, so that it lacks whatever git ignores.
origin() { git --git-dir "$work/origin.git" --work-tree . -c user.name=check -c user.email=check@localhost -c commit.gpgSign=false -c tag.gpgSign=false "$@"; }
git init -q --bare "$work/origin.git"
origin add -A
origin commit -q --no-verify -m 'The files to install'
origin tag $version
git clone -q "file://$work/origin.git" "$work/clone"
env -u VERSION -u MAKEFLAGS make -s -C "$work/clone" install PREFIX="$work/installed"
rm -rf "$work/clone"
works "$work/installed/bin/k8sdiag" docs/example-shop.yaml
says "$work/installed/bin/kubectl-diag" --help 'kubectl diag'
