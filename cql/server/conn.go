package server

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ebbdb/ebb/cql"
)

// phase is how far a connection has come.
type phase int

const (
	surplus    phase = iota // past the limit on connections
	connected               // STARTUP is due
	challenged              // AUTH_RESPONSE is due
	ready
)

// conn is one client's connection. One goroutine reads it and does the handshake. Each statement
// then runs in a goroutine of its own, which also sends the reply.
type conn struct {
	*server
	socket  net.Conn // beneath any TLS
	session *cql.Session

	// closing ends when no more requests are to be read, and ctx when those read are given up.
	closing, ctx context.Context
	abort        context.CancelFunc
	work         sync.WaitGroup

	// These belong to the reading goroutine.
	in       *bufio.Reader
	phase    phase
	watching bool
	stalled  *time.Timer // runs until the connection is ready, and then while a frame is half read

	inFlight   atomic.Int64
	bodies     *semaphore.Weighted // bytes
	running    *semaphore.Weighted
	largeReply *semaphore.Weighted

	senders atomic.Int64 // those that hold outMu or wait for it
	outMu   sync.Mutex
	out     *bufio.Writer
}

func (s *server) serveConn(ctx context.Context, socket net.Conn, start phase) {
	stream := socket
	if s.TLS != nil {
		stream = tls.Server(socket, s.TLS)
	}
	c := &conn{
		server: s, socket: socket, session: cql.NewSession(s.db, s.sessions), phase: start,
		in: bufio.NewReaderSize(stream, 16<<10), out: bufio.NewWriterSize(stream, 16<<10),
		bodies:     semaphore.NewWeighted(int64(s.limits.inFlightBytes)),
		running:    semaphore.NewWeighted(int64(s.limits.running)),
		largeReply: semaphore.NewWeighted(1),
	}
	c.ctx, c.abort = context.WithCancel(withLocalAddr(context.WithoutCancel(ctx), socket.LocalAddr()))
	defer c.abort()
	defer socket.Close()
	context.AfterFunc(c.ctx, func() { _ = socket.Close() })

	var stopReading context.CancelFunc
	c.closing, stopReading = context.WithCancel(ctx)
	interrupted := make(chan *time.Timer)
	context.AfterFunc(c.closing, func() {
		_ = socket.SetReadDeadline(time.Now())
		interrupted <- time.AfterFunc(s.limits.grace, c.abort)
	})

	c.stalled = time.AfterFunc(s.limits.stall, func() { c.drop("it stalled while sending") })
	for more := c.secure(stream); more; {
		more = c.readFrame()
	}
	c.stalled.Stop()
	stopReading()
	grace := <-interrupted
	defer grace.Stop()
	c.work.Wait()
	c.linger(stream)
}

// secure does the TLS handshake, if one is due, and reports whether the connection can go on.
func (c *conn) secure(stream net.Conn) bool {
	secured, ok := stream.(*tls.Conn)
	if !ok {
		return true
	}
	err := secured.HandshakeContext(c.ctx)
	// A client that only hangs up is probing the port.
	if err != nil && !errors.Is(err, io.EOF) && c.closing.Err() == nil && c.ctx.Err() == nil {
		c.Logger.Warn("a TLS handshake failed", "client", c.socket.RemoteAddr(), "error", err)
	}
	return err == nil
}

// linger gives the client a moment to hang up first. Closing a socket that has unread input resets
// it, which can destroy the last replies.
func (c *conn) linger(stream net.Conn) {
	if half, ok := stream.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
		_ = c.socket.SetReadDeadline(time.Now().Add(250 * time.Millisecond))
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

// drop closes the connection at once and cancels its requests.
func (c *conn) drop(reason string) {
	if c.ctx.Err() == nil {
		c.Logger.Warn("dropped a client", "client", c.socket.RemoteAddr(), "reason", reason)
	}
	c.abort()
}

// readFrame reads one request and sees to it. It reports whether to read another.
func (c *conn) readFrame() bool {
	if _, err := c.in.Peek(1); err != nil { // a ready connection may idle here for ever
		return false
	}
	var start [headerSize]byte
	if !c.read(start[:]) {
		return false
	}
	h := parseHeader(start[:])
	if r := c.fatal(h); r != nil {
		c.refuse(h, r)
		return false
	}
	if r := c.excessive(h); r != nil {
		c.refuse(h, r)
		return c.expect(h.length, func() (int, error) { return c.in.Discard(h.length) })
	}
	if c.bodies.Acquire(c.closing, int64(h.length)) != nil {
		return false
	}
	body := make([]byte, h.length)
	return c.read(body) && c.dispatch(h, body)
}

func (c *conn) read(into []byte) bool {
	return c.expect(len(into), func() (int, error) { return io.ReadFull(c.in, into) })
}

// expect calls read, which takes n bytes of input, and drops a client that is slow to send them.
func (c *conn) expect(n int, read func() (int, error)) bool {
	if c.phase == ready && c.in.Buffered() < n {
		c.stalled.Reset(c.limits.stall)
		defer c.stalled.Stop()
	}
	_, err := read()
	return err == nil
}

// fatal returns the refusal of a header that ends the connection, or nil.
func (c *conn) fatal(h header) *refusal {
	switch {
	case h.version != protocolVersion:
		// Drivers look for these words before they downgrade.
		return refuse(codeProtocol, "Invalid or unsupported protocol version (%d); "+
			"the lowest supported version is 4 and the greatest is 4", h.version)
	case h.length < 0:
		return refuse(codeProtocol, "malformed frame: its length is %d", h.length)
	case c.phase == surplus:
		return refuse(codeOverloaded, "too many connections: the limit is %d", c.limits.connections)
	case c.phase != ready && h.length > c.limits.loginFrame:
		return refuse(codeProtocol, "the request has %d bytes, and until the connection is ready the limit is %d", h.length, c.limits.loginFrame)
	}
	return nil
}

// excessive returns the refusal of a request that is to be skipped, or nil.
func (c *conn) excessive(h header) *refusal {
	switch {
	case h.length > c.limits.frame:
		return refuse(cql.ErrInvalid, "the request has %d bytes, and the limit is %d", h.length, c.limits.frame)
	case c.inFlight.Load() >= int64(c.limits.inFlight):
		return refuse(codeOverloaded, "too many requests in flight: the limit is %d on a connection", c.limits.inFlight)
	}
	return nil
}

// dispatch starts a statement, or answers any other request. It reports whether to read another.
func (c *conn) dispatch(h header, body []byte) bool {
	r, err := decodeRequest(h, body)
	isStatement := h.op == opQuery || h.op == opPrepare || h.op == opExecute || h.op == opBatch
	if err == nil && isStatement && c.phase == ready {
		c.inFlight.Add(1)
		c.work.Go(func() {
			defer c.bodies.Release(int64(h.length))
			c.run(h.stream, &r)
		})
		return true
	}
	defer c.bodies.Release(int64(h.length))
	var e encoder
	if err == nil {
		err = c.control(&e, &r)
	}
	if err != nil {
		c.refuse(h, c.explain(err))
		return c.phase == ready // one connection gets one guess at a password
	}
	c.send(e.finish(h.stream))
	return true
}

// refuse answers in the request's own version, without which some drivers do not downgrade.
func (c *conn) refuse(h header, r *refusal) {
	var e encoder
	e.refusal(r)
	e.buf[0] = replyBit | h.version
	c.send(e.finish(h.stream))
}

// send writes a frame. Frames that are ready together share a system call: the last one flushes.
func (c *conn) send(frame []byte) {
	c.senders.Add(1)
	c.outMu.Lock()
	defer c.outMu.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(c.limits.stall))
	_, err := c.out.Write(frame)
	if c.senders.Add(-1) == 0 {
		err = c.out.Flush()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.drop("it does not read its replies")
	} else if err != nil {
		c.abort()
	}
}
