// Package commitlog is Ebb's write-ahead log, for use without the rest of Ebb.
//
// A log is a directory of segment files that hold records: byte strings of up to 128 MiB, which
// may be empty. A program appends a record for each change, and syncs before it acknowledges the
// change. After a restart it replays the records, and once their effects are stored elsewhere it
// releases them.
//
// # What is durable
//
// [Log.Append] only buffers a record, which even the end of the process can lose. The record is
// durable once a later [Log.Sync] or [Log.Close] has returned nil. After a crash the log holds
// the records in order up to some point, with no holes: all that were synced, and perhaps some
// more. A record that the crash tore is dropped silently. Damage to one that was synced is
// [ErrCorrupt].
//
// If the disk fills up, Append and Sync fail with [vfs.ErrNoSpace], lose nothing, and work again
// once there is room. If the system fails a sync, it may have dropped the data, so the log
// refuses all further work until it is closed and opened again.
//
// # Concurrency
//
// Any methods may run at once. Goroutines that call Sync together share one write and one sync of
// the file, which is known as group commit. The package starts no goroutine. Only one Log can have
// a directory open, among all processes.
//
// # Who owns the bytes
//
// Append copies its record, and the records that are returned are the caller's to keep.
package commitlog
