package server

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/ebbdb/ebb/cql"
)

// run answers a QUERY, PREPARE, EXECUTE or BATCH.
func (c *conn) run(stream uint16, r *request) {
	if c.running.Acquire(c.ctx, 1) != nil {
		return
	}
	defer c.running.Release(1) // only after the send, so a client that does not read stops its own work
	out := newReply(c)
	defer out.release()
	if err := c.answer(out, r); err != nil {
		out.refusal(c.explain(err))
	}
	c.inFlight.Add(-1) // before the send, after which the client may rightly ask again
	c.send(out.finish(stream))
}

func (c *conn) answer(out *reply, r *request) (err error) {
	defer func() { // a bug that one client meets must not end the embedding program
		if p := recover(); p != nil {
			c.Logger.Error("a request panicked", "panic", fmt.Sprint(p), "stack", string(debug.Stack()))
			err = refuse(codeServer, "internal error: see the server's log")
		}
	}()
	switch r.op {
	case opPrepare:
		id, m, err := c.statements.prepare(c.session, r.statement)
		if err != nil {
			return err
		}
		return out.prepared(id, m)
	case opBatch:
		return c.batch(out, r.kind, r.batch)
	default:
		return c.execute(out, &r.call)
	}
}

func (c *conn) resolve(call *call) (*cql.Statement, error) {
	if call.isPrepared {
		return c.statements.find(call.statement)
	}
	return c.session.Prepare(call.statement)
}

func (c *conn) execute(out *reply, call *call) error {
	st, err := c.resolve(call)
	if err != nil {
		return err
	}
	for {
		result, err := c.session.Execute(c.ctx, st, call.params)
		if err != nil {
			return err
		}
		// Only the end of a page has a paging state, so a page that outgrows a reply is read again,
		// with as many rows as fitted.
		rows, err := out.result(result)
		if !errors.Is(err, errReplyFull) || rows == 0 || rows >= call.params.PageSize || !c.reads(st) {
			return err
		}
		call.params.PageSize = rows
	}
}

// reads reports whether a statement is a query, and so may run twice.
func (c *conn) reads(st *cql.Statement) bool {
	m, err := c.session.Metadata(st)
	return err == nil && m.Columns != nil
}

func (c *conn) batch(out *reply, kind cql.BatchKind, calls []call) error {
	entries := make([]cql.BatchEntry, len(calls))
	for i := range calls {
		st, err := c.resolve(&calls[i])
		if err != nil {
			return err
		}
		entries[i] = cql.BatchEntry{Statement: st, Params: calls[i].params}
	}
	result, err := c.session.Batch(c.ctx, kind, entries)
	if err == nil {
		_, err = out.result(result)
	}
	return err
}
