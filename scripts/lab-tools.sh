#!/usr/bin/env bash
# Installs from conda-forge whatever the end-to-end tests need and do not find.
# K8SDIAG_LAB names the folder: VERSION/bin for each Kubernetes version, and tools/bin.
set -euo pipefail
root=${K8SDIAG_LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/k8s-lab}

install() {
  local folder=$root/$1 verb=create
  shift
  if ! command -v micromamba >/dev/null; then
    echo "missing: $*. Install micromamba, or put the programs in $folder/bin (see docs/testing.md)." >&2
    exit 1
  fi
  [[ -d $folder/conda-meta ]] && verb=install
  echo "installing $* in $folder" >&2
  micromamba "$verb" -q -y -p "$folder" --override-channels -c conda-forge "$@" >&2
}

for version in 1.34.3 1.17.5; do
  for program in etcd kube-apiserver kube-scheduler kube-controller-manager kubectl; do
    [[ -x $root/$version/bin/$program ]] || install "$version" "kubernetes-server=$version" "kubernetes-client=$version" etcd
  done
done

has() { [[ -x $root/tools/bin/$1 ]] || command -v "$1" >/dev/null; }
has redis-server || install tools redis-server
has helm || install tools kubernetes-helm
has npm || install tools nodejs
has prometheus-alertmanager || echo "prometheus-alertmanager is not on PATH: the tests that page will fail." >&2
has chromium || echo "chromium is not on PATH: the tests that render Slack previews will fail." >&2
