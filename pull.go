package ebb

import "context"

// Cursor is a running query, for a caller that cannot read inside a loop over [Query.Rows].
// It is for one goroutine at a time, and holds a snapshot until it is closed.
type Cursor struct {
	running *cursor
	err     error
}

// Cursor starts the query. A mistake in it is reported by [Cursor.Err].
func (q Query) Cursor(ctx context.Context) *Cursor {
	running, err := q.open(ctx)
	return &Cursor{running: running, err: err}
}

// Next moves to the next row. At the end, or after a failure, it closes c and returns false.
func (c *Cursor) Next() bool {
	if c.running != nil && c.running.next() {
		return true
	}
	c.Close()
	return false
}

// Row returns the row that Next moved to, which is valid until the next call of Next or Close.
func (c *Cursor) Row() *Row {
	if c.running == nil {
		return nil
	}
	return &c.running.row
}

// Err returns, once c is closed, the failure that ended the query.
func (c *Cursor) Err() error { return c.err }

// Close ends the query. It may be called more than once.
func (c *Cursor) Close() {
	if c.running != nil {
		c.err = c.running.err()
		c.running.close()
		c.running = nil
	}
}
