//go:build nodes

package nodes

import (
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8sdiag/internal/testenv/lab"
)

const chartValues = `
image: {repository: ` + lab.RegistryHost + `/k8sdiag, tag: test}
existingSecret: ""
store: {type: embedded}
`

// chartVolume is root's, so the bot can write there only by the chart's fsGroup.
const chartVolume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: store}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /var/lib/store}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n1]}]}]}}
`

// It runs before the parallel tests, whose probes would suffer from two more clusters.
func TestTheChartRunsTheBotInAPod(t *testing.T) {
	image := imageOfDockerfile(t)
	for _, version := range []string{lab.Newest, lab.Oldest} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			tryChart(t, version, image)
		})
	}
}

func tryChart(t *testing.T, version string, image lab.Image) {
	c := lab.StartCluster(t, lab.ClusterOptions{Version: version, Grace: lab.Patience, Machines: []lab.MachineOptions{{Name: "n1"}}})
	c.Registry.Push("k8sdiag:test", image)
	c.Machine("n1").Command("mkdir -m 755 /var/lib/store").Output(t)
	c.Apply(chartVolume)
	c.Namespace("k8sdiag")
	c.Kubectl("label", "namespace", "k8sdiag", "pod-security.kubernetes.io/enforce=restricted")
	install := c.Command(lab.Tool(t, "helm"), "install", "k8sdiag", "../../deploy/helm/k8sdiag", "-n", "k8sdiag", "-f", "-")
	install.Stdin = chartValues
	install.Output(t)

	// The variable's name is in the image and the log, and in no object that the bot could read.
	crash := func(pod, variable string) (output string) {
		t.Helper()
		c.Kubectl("run", pod, "--image", c.Registry.Push(pod+":1", lab.Image{Entrypoint: []string{"sh", "-uc", "echo $" + variable}}))
		c.Kubectl("-n", "k8sdiag", "rollout", "status", "deploy/k8sdiag")
		alert := regexp.MustCompile(`(?s)default/` + pod + `\b.*crash-looping.*` + variable)
		lab.Eventually(t, "the cause of the crash in the bot's log", func() error {
			got := c.Shell("kubectl -n k8sdiag logs deploy/k8sdiag")
			if output = got.Stdout; !alert.MatchString(output) {
				return fmt.Errorf("it has:\n%s%s", output, got.Stderr)
			}
			return nil
		})
		t.Log(output)
		if complaint := regexp.MustCompile(`level=(WARN|ERROR).*`).FindString(output); complaint != "" {
			t.Errorf("the bot complains: %s", complaint)
		}
		return output
	}
	crash("mailer", "SMTP_HOST")
	if restarts := c.Kubectl("-n", "k8sdiag", "get", "pods", "-o", "jsonpath={..restartCount}"); restarts != "0" {
		t.Errorf("the bot has restarted %s times", restarts)
	}

	pod := c.Kubectl("-n", "k8sdiag", "get", "pods", "-o", "jsonpath={.items[0].metadata.name}")
	doctor := c.Shell("kubectl -n k8sdiag exec " + pod + " -- k8sdiag doctor --config /etc/k8sdiag/config.yaml")
	if t.Log(doctor.Stdout, doctor.Stderr); doctor.ExitCode != 0 {
		t.Errorf("doctor, run in the pod, exits with %d", doctor.ExitCode)
	}

	c.Kubectl("-n", "k8sdiag", "delete", "pod", pod)
	if output := crash("worker", "QUEUE_URL"); strings.Contains(output, "SMTP_HOST") {
		t.Error("the next pod told of the first crash again, so the store did not last")
	}
}

// imageOfDockerfile is the Dockerfile's last stage without its base image, which cannot be pulled here.
func imageOfDockerfile(t *testing.T) lab.Image {
	dockerfile, err := os.ReadFile("../../deploy/Dockerfile")
	if err != nil {
		t.Fatal(err)
	}
	stages, image := strings.Split(string(dockerfile), "\nFROM "), lab.Image{Bare: true}
	for _, line := range strings.Split(stages[len(stages)-1], "\n")[1:] {
		switch instruction, value, _ := strings.Cut(line, " "); instruction {
		case "COPY":
			image.Files = map[string][]byte{value[strings.LastIndexByte(value, ' ')+1:]: staticBinary(t)}
		case "USER":
			image.User = value
		case "WORKDIR":
			image.WorkingDir = value
		case "ENTRYPOINT":
			err = json.Unmarshal([]byte(value), &image.Entrypoint)
		case "CMD":
			err = json.Unmarshal([]byte(value), &image.Cmd)
		case "EXPOSE", "#", "":
		default:
			err = fmt.Errorf("this test does not know %s", instruction)
		}
		if err != nil {
			t.Fatalf("the Dockerfile's line %q: %v", line, err)
		}
	}
	return image
}

// staticBinary links k8sdiag again if it needs a C library. CGO_ENABLED=0, as in the Dockerfile, would compile everything again.
func staticBinary(t *testing.T) []byte {
	path := lab.Binary(t)
	program, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		path = filepath.Join(t.TempDir(), "k8sdiag")
		link := exec.Command("go", "build", "-ldflags=-s -w -linkmode external -extldflags -static", "-o", path, "k8sdiag/cmd/bot")
		if output, err := link.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", link, err, output)
		}
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}
