package ebb

import "time"

// Now returns the time on the database's clock: that of [WithClock], or else the system's.
func (db *DB) Now() time.Time { return db.opts.clock() }
