package conn

import "syscall"

// ownGroup gives a server a session, and so a process group, of its own, out
// of reach of the terminal's Ctrl-C. The kernel kills it if we are killed.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
