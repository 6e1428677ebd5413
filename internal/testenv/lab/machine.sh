# The init of a real node. machine.go starts it in new namespaces, in the folder that holds its disk.
set -euo pipefail
(($$ == 1)) || exit 1 # anywhere else, these mounts would hide the machine's own files

# eth0 comes once this process is in the node's cgroups, which then become its root.
if [[ ${1:-} != plugged ]]; then
  mount --make-rprivate /
  mount -t proc proc /proc
  until grep -q eth0 /proc/net/dev; do sleep 0.1; done
  exec unshare --cgroup bash "$0" plugged
fi

mount --make-rshared /
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
for controllers in $(cut -d: -f2 /proc/self/cgroup); do
  folder=/sys/fs/cgroup/${controllers#name=}
  mkdir "$folder"
  mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$folder"
done
mount -o loop disk /var/lib
mount -t tmpfs tmpfs /run
mkdir -p /var/lib/log /run/lab/{cni,manifests,covers}
mount --bind /var/lib/log /var/log
cd /run/lab

# cover shows the node another content of a file.
cover() {
  local copy=covers/${1//\//-}
  echo "$2" >"$copy"
  mount --bind "$copy" "$1"
}
# A kubelet sets these for the whole kernel.
for setting in /proc/sys/{vm/{overcommit_memory,panic_on_oom},kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}}; do
  cover "$setting" 0
done
cover /proc/meminfo "MemTotal: $((MEMORY_MIB << 10)) kB"$'\n'"$(grep -v ^MemTotal /proc/meminfo)"
cover /etc/resolv.conf "nameserver $GATEWAY"
cover /etc/hosts "127.0.0.1 localhost"$'\n'"$ADDRESS $NODE"$'\n'"$GATEWAY $REGISTRY"
mount --bind /dev/null /dev/kmsg

echo "$NODE" >/proc/sys/kernel/hostname
ip -batch - <<END
link set lo up
link set eth0 up
address add $ADDRESS/24 dev eth0
route add default via $GATEWAY
END

cat >cni/lab.conflist <<END
{
  "name": "lab",
  "cniVersion": "0.4.0",
  "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "$POD_CIDR", "routes": [{"dst": "0.0.0.0/0"}], "dataDir": "$PWD/ipam"}}]
}
END

cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"] # it would make /opt/containerd
debug.level = "warn"

[plugins."io.containerd.grpc.v1.cri"]
cni.bin_dir = "$(dirname "$(command -v ptp)")"
cni.conf_dir = "$PWD/cni"
disable_apparmor = true
restrict_oom_score_adj = true
sandbox_image = "$REGISTRY/pause:1"
registry.mirrors."$REGISTRY".endpoint = ["http://$REGISTRY"]
END

cat >kubelet.yaml <<END
kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
staticPodPath: $PWD/manifests
clusterDomain: cluster.local
clusterDNS: [$GATEWAY]
# Only the sealed network reaches its port.
authentication: {webhook: {enabled: false}, anonymous: {enabled: true}}
authorization: {mode: AlwaysAllow}
# What a node inside another machine cannot have.
failSwapOn: false
makeIPTablesUtilChains: false
oomScoreAdj: 0
# Shorter waits than a real cluster's.
nodeLeaseDurationSeconds: 20
volumeStatsAggPeriod: 10s
registryPullQPS: 0
$KUBELET_CONFIG
END

flags=(--config=kubelet.yaml --kubeconfig="$NODE_KUBECONFIG" --node-ip="$ADDRESS" --volume-plugin-dir="$PWD/plugins"
  --container-runtime-endpoint=unix:///run/containerd/containerd.sock)
((MINOR >= 24)) || flags+=(--container-runtime=remote)

# keep_running does for a program what systemd would.
keep_running() {
  while true; do
    "$@" &
    echo $! >"$1.pid"
    wait $! || sleep 1
  done
}
keep_running containerd --config=containerd.toml &
keep_running kubelet "${flags[@]}" &
wait
