//go:build !linux

package lab

import (
	"errors"
	"os"
	"syscall"
)

// Only Linux has a parent-death signal. Elsewhere a killed test leaves its servers behind.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Nor are there namespaces, so a cluster with real nodes is refused before it needs these.

func isolate(*syscall.SysProcAttr)      {}
func unshareNetwork() (*os.File, error) { return nil, errors.ErrUnsupported }
func joinNetwork(*os.File) error        { return errors.ErrUnsupported }
