package lab

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func diesWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

// isolate makes the process the init of new namespaces. When it dies, so does everything in them.
func isolate(attributes *syscall.SysProcAttr) {
	attributes.Cloneflags = unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC
}

// unshareNetwork moves the calling thread into a new network namespace, and opens that.
func unshareNetwork() (*os.File, error) {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return nil, err
	}
	return os.Open("/proc/thread-self/ns/net")
}

func joinNetwork(namespace *os.File) error { return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET) }
