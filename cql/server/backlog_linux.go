package server

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// backlogOf returns the zero value for a connection that is not an open socket.
func backlogOf(socket net.Conn) (b backlog) {
	file, ok := socket.(syscall.Conn)
	if !ok {
		return b
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return b
	}
	_ = raw.Control(func(fd uintptr) {
		unsent, outErr := unix.IoctlGetUint32(int(fd), unix.SIOCOUTQ)
		unread, inErr := unix.IoctlGetUint32(int(fd), unix.SIOCINQ)
		if outErr == nil && inErr == nil {
			b = backlog{unsent: int(unsent), unread: int(unread), known: true}
		}
	})
	return b
}
