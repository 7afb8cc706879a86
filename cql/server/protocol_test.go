package server

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql"
)

// with returns a frame that has some bytes replaced.
func with(frame []byte, at int, b ...byte) []byte {
	frame = slices.Clone(frame)
	copy(frame[at:], b)
	return frame
}

func TestOtherVersionsAreRefusedInKind(t *testing.T) {
	f := start(t)
	for _, version := range []byte{3, 5, 0x41, 0x42} {
		c := f.dial()
		c.send(with(optionsFrame, 0, version))
		h, body := c.receive()
		equal(t, "header", h, header{version: version | replyBit, stream: testStream, op: opError, length: h.length})
		equal(t, "code", body.int(), int(codeProtocol))
		equal(t, "message", body.string(), fmt.Sprintf(
			"Invalid or unsupported protocol version (%d); the lowest supported version is 4 and the greatest is 4", version))
		c.wantClosed()
	}
}

func TestMalformedFrames(t *testing.T) {
	c := start(t).ready()
	query := queryFrame("SELECT key FROM system.local")
	for n := range len(query) - headerSize {
		c.wantError(with(query[:headerSize+n], headerSize-1, byte(n)), codeProtocol, "malformed")
	}
	c.wantError(with(query, 1, frameCompressed), codeProtocol, "compress")
	c.wantError(with(query, 4, 0x7F), codeProtocol, "opcode")
	c.wantError(queryFrame("\xFF"), cql.ErrInvalid, "UTF-8")
	c.want(query, opResult)
	c.wantError(with(query, 5, 0x80), codeProtocol, "its length is -")
	c.wantClosed()
	c.ready().want(query, opResult)
}

func TestSchemaEvents(t *testing.T) {
	t.Parallel()
	f := start(t)
	watcher, c := f.ready(), f.ready()
	up := watcher.want(frame(opRegister, func(e *encoder) { e.strings(statusEvent, schemaEvent) }), opEvent)
	equal(t, "status", []any{up.string(), up.string(), up.take(int(up.byte())), up.int()},
		[]any{statusEvent, "UP", []byte{127, 0, 0, 1}, f.addr.Port})
	watcher.want(nil, opReady)
	words := func(d *decoder) (all []string) {
		for len(d.rest) > 0 {
			all = append(all, d.string())
		}
		return all
	}
	for _, step := range [][2]string{
		{"CREATE TYPE ks.p (x int)", "CREATED TYPE ks p"},
		{"ALTER TYPE ks.p ADD y int", "UPDATED TYPE ks p"},
		{"CREATE TABLE ks.t (k int PRIMARY KEY)", "CREATED TABLE ks t"},
		{"ALTER TABLE ks.t ADD v int", "UPDATED TABLE ks t"},
		{"ALTER KEYSPACE ks WITH durable_writes = false", "UPDATED KEYSPACE ks"},
		{"DROP TABLE ks.t", "DROPPED TABLE ks t"},
		{"DROP KEYSPACE ks", "DROPPED KEYSPACE ks"},
	} {
		result := c.want(queryFrame(step[0]), opResult)
		equal(t, "kind", result.int(), int(cql.SchemaResult))
		equal(t, "result", words(result), strings.Fields(step[1]))
		h, event := watcher.receive()
		equal(t, "stream", h.stream, eventStream)
		equal(t, "event", words(event), strings.Fields(schemaEvent+" "+step[1]))
	}
}

func TestPreparedIDs(t *testing.T) {
	f := start(t)
	f.setUp("CREATE TABLE t (k int PRIMARY KEY)", strings.Replace(createKeyspace, "ks", "other", 1), "CREATE TABLE other.t (k int PRIMARY KEY)")
	a, b := f.ready(), f.ready()
	a.want(queryFrame("USE ks"), opResult)
	b.want(queryFrame("USE other"), opResult)
	equal(t, "qualified", a.prepare("SELECT * FROM ks.t"), b.prepare("SELECT * FROM ks.t"))
	id := a.prepare("SELECT * FROM t")
	if id == b.prepare("SELECT * FROM t") {
		t.Error("the tables of two keyspaces share a statement")
	}
	f.setUp("ALTER TABLE t WITH comment = 'the same columns'")
	b.want(executeFrame(id), opResult)
	f.setUp("ALTER TABLE t ADD v int")
	equal(t, "id", b.wantError(executeFrame(id), codeUnprepared, "").string(), id)
	equal(t, "id", a.prepare("SELECT * FROM t"), id)
	b.want(executeFrame(id), opResult)
}

func TestPreparedLimits(t *testing.T) {
	text := func(n int) string { return fmt.Sprint("SELECT key FROM system.local LIMIT ", n) }
	for _, limit := range []func(*fixture){
		func(f *fixture) { f.limits.prepared = 2 },
		func(f *fixture) { f.limits.preparedBytes = 5000 },
	} {
		c := start(t, limit).ready()
		used, idle := c.prepare(text(1)), c.prepare(text(2))
		c.prepare(text(2))
		c.want(executeFrame(used), opResult)
		c.want(executeFrame(c.prepare(text(3))), opResult)
		c.want(executeFrame(used), opResult)
		c.wantError(executeFrame(idle), codeUnprepared, "no prepared statement")
	}
}

func TestFrameLimits(t *testing.T) {
	f := start(t)
	c := f.ready()
	huge := queryFrame(strings.Repeat(" ", f.limits.frame))
	c.wantError(huge[:headerSize], cql.ErrInvalid, "the limit is 16777216") // before the body is sent
	c.send(huge[headerSize:])
	c.want(optionsFrame, opSupported)

	c = f.dial()
	c.wantError(huge[:headerSize], codeProtocol, "the limit is 65536")
	c.wantClosed()
}

func TestConnectionLimit(t *testing.T) {
	f := start(t, func(f *fixture) { f.limits.connections = 1 })
	first, second := f.ready(), f.dial()
	second.wantError(optionsFrame, codeOverloaded, "too many connections")
	second.wantClosed()
	first.want(optionsFrame, opSupported)
	first.Close()
	f.eventually("there was room again", func() bool {
		c := f.dial()
		defer c.Close()
		c.send(optionsFrame)
		h, _ := c.receive()
		return h.op == opSupported
	})
}

// blockedUpdate waits for holdPartition's release.
var blockedUpdate = queryFrame("UPDATE ks.held SET v = 1 WHERE k = 1 IF v = null")

func holdPartition(f *fixture) (release func()) {
	f.setUp("CREATE TABLE held (k int PRIMARY KEY, v int)")
	table, err := f.db.Table("ks.held")
	f.ok(err)
	held, released := make(chan struct{}), make(chan struct{})
	go func() {
		_ = table.Partition(ebb.Int("k").Is(1)).Modify(f.Context(), func(*ebb.Snapshot, *ebb.Batch) error {
			close(held)
			<-released
			return nil
		})
	}()
	<-held
	return func() { close(released) }
}

func TestInFlightLimit(t *testing.T) {
	f := start(t, func(f *fixture) { f.limits.inFlight = 2 })
	release := holdPartition(f)
	c := f.ready()
	c.wantError(bytes.Repeat(blockedUpdate, 3), codeOverloaded, "too many requests")
	f.ready().want(queryFrame("SELECT * FROM ks.held"), opResult)
	release()
	c.want(nil, opResult)
	c.want(nil, opResult)
	c.want(blockedUpdate, opResult)
}

func TestShutdownFinishesRunningRequests(t *testing.T) {
	f := start(t)
	release := holdPartition(f)
	busy, idle := f.ready(), f.ready()
	busy.want(slices.Concat(blockedUpdate, optionsFrame), opSupported) // so the update has been read
	go f.stop()
	idle.wantClosed()
	release()
	busy.want(nil, opResult)
	busy.wantClosed()
	f.stop()
	f.serve()
	equal(t, "rows", ints(f, f.connect().Query("SELECT v FROM held")), []int{1})
}

func fillBlobs(f *fixture, rows, size int) (keys []int) {
	f.setUp("CREATE TABLE blobs (k int, c int, v text, PRIMARY KEY (k, c))")
	for c := range rows {
		f.setUp(fmt.Sprintf("INSERT INTO blobs (k, c, v) VALUES (1, %d, '%s')", c, strings.Repeat("x", size)))
		keys = append(keys, c)
	}
	return keys
}

func TestResultLimit(t *testing.T) {
	f := start(t, func(f *fixture) { f.limits.reply = 10_000 })
	want := fillBlobs(f, 30, 1000)
	f.ready().wantError(queryFrame("SELECT * FROM ks.blobs"), cql.ErrInvalid, "set a page size")

	s := f.connect()
	var got []int
	rows := s.Query("SELECT c, v FROM blobs").Iter()
	for c := 0; rows.Scan(&c, nil); {
		got = append(got, c)
	}
	f.ok(rows.Close())
	equal(t, "rows in shortened pages", got, want)
	oneRow := s.Query("SELECT v" + strings.Repeat(", v", 10) + " FROM blobs")
	equal(t, "a row past the limit", errorCode(oneRow.Exec()), int(cql.ErrInvalid))
}

// floodUnread asks for more than the sockets' buffers hold, and reads none of it.
func floodUnread(f *fixture) client {
	fillBlobs(f, 10, 100_000)
	c := f.ready()
	c.send(bytes.Repeat(queryFrame("SELECT * FROM ks.blobs"), 200))
	return c
}

func TestStalledClientsHoldUpNobody(t *testing.T) {
	f := start(t, func(f *fixture) { f.limits.grace = time.Millisecond })
	floodUnread(f).receive()
	f.ready().send(blockedUpdate[:20])
	f.dial()
	f.ready().want(queryFrame("SELECT * FROM ks.blobs"), opResult)
	f.stop()
}

func TestStalledClientsAreDropped(t *testing.T) {
	t.Parallel()
	log := make(logLines, 100)
	f := start(t, func(f *fixture) {
		f.limits.stall, f.config.Logger = 500*time.Millisecond, slog.New(slog.NewTextHandler(log, nil))
	})
	idle, silent, halfway := f.ready(), f.dial(), f.ready()
	halfway.send(blockedUpdate[:20])
	floodUnread(f)
	silent.wantClosed()
	halfway.wantClosed()
	for !strings.Contains(<-log, "does not read its replies") {
	}
	idle.want(optionsFrame, opSupported)
}

// Drivers probe for the tables of other releases, and know an invalid request to mean that one is missing.
func TestAnUnknownSystemTableIsNamed(t *testing.T) {
	start(t).ready().wantError(queryFrame("SELECT * FROM system.size_estimates"), cql.ErrInvalid, "table system.size_estimates does not exist")
}

func TestTheVirtualSchemaCanBeRead(t *testing.T) {
	c := start(t).ready()
	for _, table := range []string{"keyspaces", "tables", "columns"} {
		c.want(queryFrame("SELECT * FROM system_virtual_schema."+table+" WHERE keyspace_name IN ('ks')"), opResult)
	}
}
