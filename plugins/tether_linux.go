package plugins

import "syscall"

// processAttributes has the kernel kill the child with its host, even if it is
// frozen or ignores the lifeline.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
