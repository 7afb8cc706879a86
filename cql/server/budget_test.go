package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql"
)

func smallBudget(f *fixture) {
	f.limits = limitsFor(leastBudget)
	f.limits.patience = 50 * time.Millisecond
	f.limits.grace = time.Millisecond
}

func TestRequestsTakeTurnsWithTheBudget(t *testing.T) {
	f := start(t, smallBudget, func(f *fixture) { f.limits.patience = time.Hour })
	f.setUp(largeSet(15_000)...) // Only one read of it fits at a time.
	f.setUp("CREATE TABLE n (k int PRIMARY KEY, n counter)")
	add := queryFrame("UPDATE ks.n SET n += 1 WHERE k IN (" + sequence(50, "#", ",") + ")")
	clients := []client{f.ready(), f.ready(), f.ready()}
	for _, c := range clients {
		c.send(bytes.Repeat(slices.Concat(selectSet, add), 8))
	}
	for _, c := range clients {
		for range 16 {
			c.want(nil, opResult)
		}
	}
	equal(t, "the sum, with no write made twice", ints(f, f.connect().Query("SELECT sum(n) FROM n")), []int{3 * 8 * 50})
}

func TestStalledClientsGiveUpTheirMemoryToOthers(t *testing.T) {
	f := start(t, smallBudget, func(f *fixture) { f.limits.stall = time.Hour })
	fillBlobs(f, 1, 1_500_000)
	read := queryFrame("SELECT * FROM ks.blobs")
	long := queryFrame("USE ks" + strings.Repeat(" ", 3<<20))
	for range 4 {
		c := f.ready()
		c.send(bytes.Repeat(read, 50))
	}
	f.ready().send(long[:100])
	c := f.ready()
	for range 10 {
		c.want(read, opResult)
	}
	c.want(long, opResult)
}

func TestARowTooLargeToReadCanStillBeUsed(t *testing.T) {
	f := start(t, smallBudget)
	f.setUp(largeSet(100_000)...)
	c := f.ready()
	c.wantError(selectSet, cql.ErrInvalid, "too large to read")
	s := f.connect()
	equal(t, "another column", ints(f, s.Query("SELECT v FROM sets")), []int{1})
	c.want(queryFrame("UPDATE ks.sets SET v = 2 WHERE k = 1 IF v = 1"), opResult)
	equal(t, "after a condition", ints(f, s.Query("SELECT v FROM sets")), []int{2})
	c.want(queryFrame("DELETE FROM ks.sets WHERE k = 1 IF EXISTS"), opResult)
	equal(t, "rows", ints(f, s.Query("SELECT count(*) FROM sets")), []int{0})
	c.want(selectSet, opResult)
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestThePreparedCacheCountsPlans(t *testing.T) {
	f := start(t, smallBudget)
	f.setUp("CREATE TABLE wide (k int PRIMARY KEY, "+sequence(500, "c# int", ",")+")", "CREATE TABLE t (k int PRIMARY KEY, v int)")
	c := f.ready()
	before := liveHeap()
	for _, text := range []string{
		"SELECT * FROM ks.wide LIMIT %d",
		"SELECT " + sequence(300, "v+v", ",") + " FROM ks.t LIMIT %d",
		"SELECT v FROM ks.t WHERE k IN (" + sequence(500, "?", ",") + ") LIMIT %d",
		"BEGIN BATCH " + sequence(100, "INSERT INTO ks.t (k, v) VALUES (#, %[1]d)", " ") + " APPLY BATCH",
	} {
		for i := range 50 {
			c.prepare(fmt.Sprintf(text, 1+i))
		}
		if held := liveHeap() - before; held > f.limits.preparedBytes*11/10 {
			t.Errorf("statements like %.30s hold %d bytes, and the limit is %d", text, held, f.limits.preparedBytes)
		}
	}
	c.wantError(prepareFrame("SELECT v FROM ks.t WHERE k IN ("+sequence(80_000, "1", ",")+")"), cql.ErrInvalid, "too large to prepare")
}

func TestTheEndOfAConnectionCancelsItsWork(t *testing.T) {
	f := start(t, func(f *fixture) { f.limits.grace, f.limits.connections = time.Hour, 1 })
	defer holdPartition(f)()
	c := f.ready()
	c.want(slices.Concat(blockedUpdate, optionsFrame), opSupported)
	c.Close()
	f.eventually("its place was free", func() bool {
		c := f.dial()
		defer c.Close()
		c.send(optionsFrame)
		h, _ := c.receive()
		return h.op == opSupported
	})
}

func TestAClientThatHasClosedItsSendingSideGetsItsReplies(t *testing.T) {
	f := start(t, func(f *fixture) { f.limits.grace, f.limits.probe = time.Hour, time.Millisecond })
	release := holdPartition(f)
	c := f.ready()
	c.send(bytes.Repeat(blockedUpdate, 2))
	f.ok(c.Conn.(*net.TCPConn).CloseWrite())
	early := make([]byte, len(replyStart))
	_, err := io.ReadFull(c, early)
	f.ok(err)
	release()
	rest, err := io.ReadAll(c)
	f.ok(err)

	replies := slices.Concat(early, rest)
	for range 2 {
		h := parseHeader(replies)
		equal(t, "header", h, header{version: replyBit | protocolVersion, stream: testStream, op: opResult, length: h.length})
		replies = replies[headerSize+h.length:]
	}
	equal(t, "bytes left over", len(replies), 0)
}

func TestShortRequestsDoNotWaitForSlowSenders(t *testing.T) {
	f := start(t, smallBudget, func(f *fixture) { f.limits.stall, f.limits.patience = time.Hour, time.Hour })
	longest := frame(opQuery, func(e *encoder) { e.buf = append(e.buf, make([]byte, f.limits.frame)...) })
	for range 3 {
		f.ready().want(slices.Concat(optionsFrame, longest[:100]), opSupported)
	}
	c := f.ready()
	c.send(bytes.Repeat(queryFrame("USE ks"), 200))
	for range 200 {
		c.want(nil, opResult)
	}
}

type badHandler struct{ slog.Handler }

func (badHandler) Enabled(context.Context, slog.Level) bool  { return true }
func (badHandler) Handle(context.Context, slog.Record) error { panic("on purpose") }

func TestAPanicInACallbackEndsOnlyItsConnection(t *testing.T) {
	f := start(t, func(f *fixture) {
		f.config.Logger = slog.New(badHandler{})
		f.config.Authenticate = func(user, _ string) bool { return user[1] == 'k' }
	})
	login := func(user string) (client, []byte) {
		c := f.dial()
		c.want(startupFrame, opAuthenticate)
		return c, frame(opAuthResponse, func(e *encoder) { e.bytes([]byte("\x00" + user + "\x00")) })
	}
	c, response := login("")
	c.wantError(response, codeServer, "internal error")
	c.wantClosed()
	c, response = login("ok")
	c.want(response, opAuthSuccess)

	f = start(t, func(f *fixture) {
		f.config.TLS = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { panic("on purpose") }}
	})
	if err := tls.Client(f.dial().Conn, &tls.Config{ServerName: "localhost"}).Handshake(); err == nil {
		t.Error("the handshake succeeded")
	}
}

func TestABudgetBelowTheLeastIsRefused(t *testing.T) {
	f := start(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.ok(err)
	if err := Serve(t.Context(), f.db, listener, Config{MemoryBudget: 1 << 20}); !errors.Is(err, ebb.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
