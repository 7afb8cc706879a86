package server

import (
	"io"
	"net"
	"testing"
)

func TestASlowReaderHasNotStalled(t *testing.T) {
	f := &fixture{TB: t}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	f.ok(err)
	defer listener.Close()
	f.addr = listener.Addr().(*net.TCPAddr)
	reader := f.dial()
	socket, err := listener.Accept()
	f.ok(err)
	defer socket.Close()
	c := &conn{socket: socket}
	go func() { _, _ = watchedWriter{socket, &c.sending}.Write(make([]byte, 32<<20)) }()

	f.eventually("a client that reads nothing stalled", func() bool {
		c.look()
		return c.sending.stuck > 10
	})
	_, err = io.CopyN(io.Discard, reader, 4*transferStep) // This is too little to wake the writer.
	f.ok(err)
	f.eventually("its reading was noticed", func() bool {
		c.look()
		return !c.sending.stalled()
	})
}
