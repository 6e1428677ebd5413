#!/usr/bin/env bash
# Installs what the lab's real nodes run: kubelets from conda-forge into node-VERSION/bin, and Debian's
# containerd, runc, CNI plugins and busybox into runtime/bin. K8SDIAG_LAB names the folder.
set -euo pipefail
root=${K8SDIAG_LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/k8s-lab}

fail() {
  echo "$* (see docs/testing.md)." >&2
  exit 1
}

((EUID == 0)) || fail "Real nodes need root"
[[ -f /sys/fs/cgroup/memory/memory.limit_in_bytes ]] || fail "Real nodes need Linux with cgroup v1"

if ! type ip mkfs.ext4 >/dev/null 2>&1; then
  command -v apt-get >/dev/null || fail "Install iproute2 and e2fsprogs"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends iproute2 e2fsprogs >&2
fi

for version in 1.34.3 1.17.5; do
  folder=$root/node-$version
  [[ -x $folder/bin/kubelet ]] && continue
  command -v micromamba >/dev/null || fail "Install micromamba, or put a kubelet in $folder/bin"
  echo "installing kubelet $version in $folder" >&2
  micromamba create -q -y -p "$folder" --override-channels -c conda-forge "kubernetes-node=$version" >&2
done

# Unpacked and not installed, which would start containerd as a service of this machine.
if [[ ! -d $root/runtime/bin ]]; then
  command -v apt-get >/dev/null || fail "Put containerd, its runc shim, runc, the CNI plugins and a static busybox in $root/runtime/bin"
  echo "installing containerd in $root/runtime" >&2
  mkdir -p "$root/runtime"
  scratch=$(mktemp -d -p "$root/runtime")
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  apt-get update -qq
  apt-get download -qq -o APT::Sandbox::User=root containerd runc containernetworking-plugins busybox-static
  for package in *.deb; do dpkg --extract "$package" unpacked; done
  mkdir bin
  for program in containerd containerd-shim-runc-v2 ctr runc ptp host-local loopback busybox; do
    cp "$(find unpacked -type f -executable -name "$program" -print -quit)" bin/
  done
  mv bin "$root/runtime/"
fi
