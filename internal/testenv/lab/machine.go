package lab

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

//go:embed machine.sh
var bootScript []byte

// MachineOptions shape one real node.
type MachineOptions struct {
	Name string
	// MemoryMiB and DiskMiB are 1,024 by default.
	MemoryMiB, DiskMiB int
	// KubeletConfig holds further lines of the kubelet's config file.
	KubeletConfig string
}

// Machine is a real node: a kubelet, containerd and runc in namespaces and cgroups of their own.
// Its disk holds /var/lib and /var/log, and /run is its own too. Every other file is this machine's,
// so hostPath and local volumes must stay within those. Its methods belong to one goroutine.
type Machine struct {
	Name string
	// IP is its address in the sealed network.
	IP string

	cluster *Cluster
	options MachineOptions
	podCIDR string
	cgroups cgroups
	init    *Process
}

// Machine returns a real node by its name.
func (c *Cluster) Machine(name string) *Machine {
	c.t.Helper()
	if c.machines[name] == nil {
		c.t.Fatalf("the cluster has no real node %s", name)
	}
	m := *c.machines[name]
	m.cluster = c // which may be a subtest's
	return &m
}

func (c *Cluster) startMachines() {
	c.t.Helper()
	c.Registry, c.machines = startRegistry(c.t, c.network), map[string]*Machine{}
	for i, options := range c.options.Machines {
		m := c.newMachine(i+1, options)
		c.machines[m.Name] = m
		m.PowerOn()
	}
	for _, m := range c.machines {
		m.init.await(m.ready)
	}
}

func (c *Cluster) newMachine(number int, options MachineOptions) *Machine {
	c.t.Helper()
	options.MemoryMiB, options.DiskMiB = cmp.Or(options.MemoryMiB, 1024), cmp.Or(options.DiskMiB, 1024)
	m := &Machine{
		Name: options.Name, IP: fmt.Sprintf("10.88.0.%d", 10+number), podCIDR: fmt.Sprintf("10.89.%d.0/24", number),
		cluster: c, options: options, cgroups: newCgroups(c.t),
	}
	dir := c.t.TempDir()
	m.cgroups.sweepAfter(c.t, dir)
	must(c.t, "making a disk", runQuietly(exec.Command("mkfs.ext4", "-q", "-m0", filepath.Join(dir, "disk"), fmt.Sprint(options.DiskMiB, "M"))))

	login := c.login("system:node:"+m.Name, "system:nodes")
	login.Host = "https://" + apiServiceIP
	m.init = newProcess(c.t, dir, "bash", writeFile(c.t, dir, "machine.sh", bootScript))
	m.init.log, m.init.tail, m.init.isolated, m.init.network = filepath.Join(dir, m.Name+".log"), 10, true, c.network
	m.init.env = []string{
		"PATH=" + binDir("runtime") + ":" + binDir("node-"+c.Version) + ":/usr/sbin:/usr/bin:/sbin:/bin",
		"NODE=" + m.Name, "ADDRESS=" + m.IP, "GATEWAY=" + gatewayIP, "POD_CIDR=" + m.podCIDR, "REGISTRY=" + RegistryHost,
		"MEMORY_MIB=" + strconv.Itoa(options.MemoryMiB), "MINOR=" + fmt.Sprint(c.minor), "KUBELET_CONFIG=" + options.KubeletConfig,
		"NODE_KUBECONFIG=" + WriteKubeconfig(c.t, map[string]*rest.Config{"lab": login}),
	}
	return m
}

// ready also waits for the taints that a new node starts with to go.
func (m *Machine) ready() error {
	node, err := m.cluster.Client.CoreV1().Nodes().Get(context.Background(), m.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeNotReady {
			return fmt.Errorf("it has the taint %s", taint.Key)
		}
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return nil
		}
	}
	return fmt.Errorf("its conditions are %v", node.Status.Conditions)
}

// PowerOn boots the node, with its disk as it was. It does not wait for the node to be ready.
func (m *Machine) PowerOn() {
	t := m.cluster.t
	t.Helper()
	m.init.Start()
	m.cgroups.create(t, m.options.MemoryMiB, m.init.PID())
	// The boot goes on when eth0 appears. The other end has a new name, since the last one may linger.
	m.cluster.network.ip(
		fmt.Sprintf("link add veth%[1]d up master lab type veth peer name eth0 netns %[1]d", m.init.PID()),
		"route replace "+m.podCIDR+" via "+m.IP, "neighbour flush dev lab")
}

// PowerOff kills every process of the node at once.
func (m *Machine) PowerOff() { m.init.Kill() }

// FreezeRuntime stops containerd with SIGSTOP. The containers and the kubelet go on.
func (m *Machine) FreezeRuntime() { m.signalRuntime("STOP") }

// ThawRuntime undoes FreezeRuntime.
func (m *Machine) ThawRuntime() { m.signalRuntime("CONT") }

func (m *Machine) signalRuntime(signal string) {
	m.cluster.t.Helper()
	m.Command(`kill -` + signal + ` "$(cat /run/lab/containerd.pid)"`).Output(m.cluster.t)
}

// Command prepares a shell line to run as root on the node. Static pods go in /run/lab/manifests.
func (m *Machine) Command(line string) Command {
	return Command{
		Program: "nsenter", Args: []string{"--all", "--target", strconv.Itoa(m.init.PID()), "sh", "-ec", line},
		Env: []string{"PATH=" + binDir("runtime") + ":" + os.Getenv("PATH")},
	}
}

// Logs returns what the kubelet and containerd have written.
func (m *Machine) Logs() string { return m.init.Logs() }

// PID returns the ID, on this machine, of the node's init.
func (m *Machine) PID() int { return m.init.PID() }
