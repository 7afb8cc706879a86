//go:build !linux

package server

import "net"

// backlogOf returns the zero value, since only Linux is asked.
func backlogOf(net.Conn) backlog { return backlog{} }
