//go:build !linux

package lab

import "syscall"

// Only Linux has a parent-death signal. Elsewhere a killed test leaves its servers behind.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
