package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"k8sdiag/internal/cli"
)

const asProgram = "COMPAT_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(cli.Main())
	}
	m.Run()
}

// program starts this test binary as k8sdiag, in an empty folder and with none of the caller's settings.
func program(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir = t.TempDir()
	// Under -race, a process otherwise sleeps for a second before it exits.
	cmd.Env = []string{asProgram + "=1", "HOME=" + cmd.Dir, "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + os.Getenv("GOCOVERDIR")}
	return cmd
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
