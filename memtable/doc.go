// Package memtable is Ebb's store of recent writes, for use without the rest of Ebb.
//
// A [Memtable] is an ordered map in memory. Keys are any bytes, up to 65,535 of them, and sort as
// [bytes.Compare] does; the empty key is a key like any other. A value has up to 32 MiB.
//
// It is meant to sit in front of sorted files, which makes it differ from other maps in two ways:
//
//   - A deletion is an entry. Reads return it, with Deleted set, so that it can hide the key's
//     value in an older file.
//   - It only grows: overwritten and deleted values keep their memory. When [Memtable.Size] is as
//     large as you like, write the entries to a file, close the memtable and start another.
//
// Nothing here is durable. Package commitlog makes writes survive a crash, and package sstable
// writes the files.
//
// # Concurrency
//
// Any methods may run at once. Writers take turns. Readers take no lock, and neither wait for
// writers nor hold them up. A scan sees the memtable as it was when its loop began.
//
// # Who owns the bytes
//
// Writes copy their arguments, and the entries that are returned are the caller's to keep, also
// after Close.
package memtable
