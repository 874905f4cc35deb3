//go:build !linux

package conn

import "syscall"

// ownGroup gives a server a session, and so a process group, of its own, out
// of reach of the terminal's Ctrl-C.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
