package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// ClusterOptions shape a control plane. The zero value is a whole one of the newest version.
type ClusterOptions struct {
	Version string
	// NoScheduler leaves pods unbound.
	NoScheduler bool
	// QuickScheduler has it try a pod again within a second, and not within ten.
	QuickScheduler bool
	// NoControllers leaves out the controller manager, and the admission plugins that wait for it.
	NoControllers bool
	// Grace is how long a node may be silent before it is marked unreachable. The default is 40 s;
	// under 10 s, healthy nodes may be marked on a busy machine.
	Grace time.Duration
	// AuditPolicy is a policy in YAML. If set, events are written to Cluster.AuditLog.
	AuditPolicy string
	// APIServerFlags and ControllerFlags come last, and so override the lab's own.
	APIServerFlags, ControllerFlags []string
	// Machines are real nodes, which need root and cgroup v1. Their network has no way out, no
	// kube-proxy, and a DNS server that knows no name.
	Machines []MachineOptions
}

// Cluster is a real etcd, API server, scheduler and controller manager. Its nodes are Machines, or
// those that a Kubelet adds.
type Cluster struct {
	Version string
	// Addr is the API server's host and port.
	Addr string
	// EtcdURL serves those who fill a cluster faster than its API server can.
	EtcdURL string
	// Kubeconfig is the path of an administrator's kubeconfig, with the one context "lab".
	Kubeconfig string
	Config     *rest.Config
	Client     *kubernetes.Clientset
	// AuditLog is the path of the audit log, if there is a policy.
	AuditLog string
	// Registry is there if the cluster has real nodes.
	Registry *Registry

	t         T
	options   ClusterOptions
	minor     uint
	dir       string
	ca        *authority
	apiServer *Process
	network   *network
	machines  map[string]*Machine
}

// StartCluster returns once pods can be created in the namespace "default", and every real node is ready.
func StartCluster(t T, options ClusterOptions) *Cluster {
	t.Helper()
	defer admit(t)()

	options.Grace = cmp.Or(options.Grace, 40*time.Second)
	c := &Cluster{Version: cmp.Or(options.Version, Newest), Addr: FreeAddr(t), t: t, options: options, dir: t.TempDir(), ca: newAuthority(t)}
	c.minor = version.MustParseGeneric(c.Version).Minor()
	c.Config = c.ConfigAs("admin", "lab")
	c.Client = c.clientFor(c.Config)
	c.Kubeconfig = WriteKubeconfig(t, map[string]*rest.Config{"lab": c.Config})

	if len(options.Machines) > 0 {
		requireRealNodes(t)
		c.seal()
	}
	c.EtcdURL = c.startEtcd()
	c.apiServer = c.newServer(c.program("kube-apiserver"), c.apiServerFlags(c.EtcdURL)...)
	c.StartAPIServer()
	if !options.NoScheduler {
		c.startComponent("kube-scheduler")
	}
	if !options.NoControllers {
		c.startControllers()
	}
	c.Namespace(metav1.NamespaceDefault)
	if len(options.Machines) > 0 {
		c.startMachines()
	}
	return c
}

// For returns the same cluster for a subtest that shares it, so that failures are that subtest's.
func (c *Cluster) For(t T) *Cluster {
	shared := *c
	shared.t = t
	return &shared
}

func (c *Cluster) program(name string) string {
	return filepath.Join(binDir(c.Version), name)
}

// newServer trades memory, of which test machines have enough, for the CPU that collecting it takes.
func (c *Cluster) newServer(program string, args ...string) *Process {
	p := newProcess(c.t, c.dir, program, args...)
	p.env, p.network = append(p.env, "GOGC=300"), c.network
	return p
}

func (c *Cluster) startEtcd() (url string) {
	c.t.Helper()
	url, peer := "http://"+FreeAddr(c.t), "http://"+FreeAddr(c.t)
	// conda-forge's etcd is too old for streaming lists, so another may be named.
	c.newServer(cmp.Or(os.Getenv("K8SDIAG_ETCD"), c.program("etcd")),
		"--data-dir=etcd", "--unsafe-no-fsync", "--quota-backend-bytes=8000000000",
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
	).Start()
	return url
}

func (c *Cluster) apiServerFlags(etcd string) []string {
	cert, key := c.ca.issue("kube-apiserver")
	_, accountKey := newKey(c.t)
	writeFile(c.t, c.dir, "accounts.key", accountKey)
	flags := []string{
		"--etcd-servers=" + etcd,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + portOf(c.Addr),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged",
		"--tls-cert-file=" + writeFile(c.t, c.dir, "server.crt", cert),
		"--tls-private-key-file=" + writeFile(c.t, c.dir, "server.key", key),
		"--client-ca-file=" + writeFile(c.t, c.dir, "ca.crt", c.ca.pem),
		"--authorization-mode=Node,RBAC", "--kubelet-preferred-address-types=InternalIP",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		"--service-account-issuer=lab", "--api-audiences=lab",
	}
	if c.minor < 20 {
		flags = append(flags, "--insecure-port=0")
	}
	if c.options.NoControllers {
		flags = append(flags, "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
	}
	if c.options.AuditPolicy != "" {
		c.AuditLog = filepath.Join(c.dir, "audit.log")
		flags = append(flags, "--audit-log-path="+c.AuditLog,
			"--audit-policy-file="+writeFile(c.t, c.dir, "audit-policy.yaml", []byte(c.options.AuditPolicy)))
	}
	return append(flags, c.options.APIServerFlags...)
}

// startComponent starts a program under its usual user, which has its usual rights and no more.
func (c *Cluster) startComponent(name string, extra ...string) *Process {
	c.t.Helper()
	kubeconfig := WriteKubeconfig(c.t, map[string]*rest.Config{"lab": c.login("system:" + name)})
	flags := []string{"--kubeconfig=" + kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400"}
	if c.minor < 23 {
		flags = append(flags, "--port=0")
	}
	if name == "kube-scheduler" && c.options.QuickScheduler {
		flags = append(flags, "--pod-max-in-unschedulable-pods-duration=1s", "--config="+writeFile(c.t, c.dir, "scheduler.yaml", fmt.Appendf(nil,
			"apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\npodMaxBackoffSeconds: 1\nclientConnection: {kubeconfig: %q, qps: 200, burst: 400}", kubeconfig)))
	}
	p := c.newServer(c.program(name), append(flags, extra...)...)
	p.Start()
	return p
}

func (c *Cluster) startControllers() {
	c.t.Helper()
	grace := c.options.Grace.String()
	controllers := "*,-horizontalpodautoscaling,-csrsigning,-csrapproving,-csrcleaner"
	if len(c.options.Machines) == 0 {
		controllers += ",-endpoint,-endpointslice"
	}
	c.startComponent("kube-controller-manager", append([]string{
		"--use-service-account-credentials", "--service-account-private-key-file=accounts.key", "--root-ca-file=ca.crt",
		"--node-monitor-period=1s", "--node-monitor-grace-period=" + grace, "--node-startup-grace-period=" + grace,
		"--node-eviction-rate=10", "--pvclaimbinder-sync-period=2s", "--flex-volume-plugin-dir=" + c.dir + "/plugins",
		"--controllers=" + controllers,
	}, c.options.ControllerFlags...)...).await(func() error { return c.admitsPods(metav1.NamespaceDefault) })
}

// KillAPIServer is kill -9 for the API server. The other parts go on.
func (c *Cluster) KillAPIServer() { c.apiServer.Kill() }

// StartAPIServer starts the API server again on its old address, and waits until it is ready.
func (c *Cluster) StartAPIServer() {
	c.t.Helper()
	c.apiServer.Start()
	c.apiServer.await(func() error {
		return c.Client.RESTClient().Get().AbsPath("/readyz").Timeout(10 * time.Second).Do(context.Background()).Error()
	})
}

// RestartAPIServer breaks every watch, and empties the cache from which one could be resumed.
func (c *Cluster) RestartAPIServer() {
	c.t.Helper()
	c.KillAPIServer()
	c.StartAPIServer()
}

// Namespace creates a namespace if need be, and waits until pods can be created in it.
func (c *Cluster) Namespace(name string) {
	c.t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if _, err := c.Client.CoreV1().Namespaces().Create(context.Background(), namespace, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		must(c.t, "creating namespace "+name, err)
	}
	if !c.options.NoControllers {
		Eventually(c.t, "the default ServiceAccount of "+name, func() error { return c.admitsPods(name) })
	}
}

func (c *Cluster) admitsPods(namespace string) error {
	account, err := c.Client.CoreV1().ServiceAccounts(namespace).Get(context.Background(), "default", metav1.GetOptions{})
	if err == nil && c.minor < 21 && len(account.Secrets) == 0 {
		return errors.New("it has no token yet")
	}
	return err
}
