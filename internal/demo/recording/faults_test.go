//go:build record

package recording

import (
	"testing"
	"time"

	"k8sdiag/internal/testenv/lab"
)

const (
	invoices = `#!/bin/sh
set -eu
echo "invoices 3.2.0 is starting"
sleep 1
exec wget -qO- "$LEDGER_URL/accounts"
`
	server = "mkdir /tmp/www; echo ok >/tmp/www/healthz; exec httpd -f -p 8080 -h /tmp/www"
)

// TestRecordFaults lets testdata/faults.yaml run on a real node, for longer than the default rules wait.
func TestRecordFaults(t *testing.T) {
	c := lab.StartCluster(t, lab.ClusterOptions{Version: lab.Newest, Grace: 2 * time.Minute, Machines: []lab.MachineOptions{{Name: "worker-6", MemoryMiB: 2048}}})
	c.Registry.Push("billing/invoices:3.2.0", lab.Image{Entrypoint: []string{"/app/start"}, Files: map[string][]byte{"/app/start": []byte(invoices)}})
	c.Registry.Push("server:1", lab.Image{Entrypoint: []string{"sh", "-c", server}})
	for _, namespace := range []string{demoNamespace, "faults", "quiet"} {
		c.Namespace(namespace)
	}
	r := startRecorder(t, c)
	r.followLogs(c, demoNamespace, "faults")
	c.Kubectl("apply", "-f", "testdata/faults.yaml")
	end := time.Now().Add(4*time.Minute + 15*time.Second)
	c.Kubectl("-n", "quiet", "wait", "--for=condition=Ready", "--timeout=110s", "pod/deleted")
	c.Kubectl("-n", "quiet", "delete", "--wait=false", "pod/deleted")
	time.Sleep(time.Until(end))
	r.save("faults.jsonl.gz", "v"+c.Version)
}
