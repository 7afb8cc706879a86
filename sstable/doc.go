// Package sstable writes and reads Ebb's sorted files, for use without the rest of Ebb.
//
// An SSTable is a file of entries in order, which is written once and never changed. It is
// compressed and checksummed, and has an index and a bloom filter, so a read touches little of it.
//
// # Plain files
//
// A [Writer] makes a plain file: an ordered map. Keys are any bytes, up to 65,535 of them, and sort
// as [bytes.Compare] does; the empty key is a key like any other. A value has up to 32 MiB.
// A deletion is an entry too, so that it can hide the key's value in another file. Reads return it,
// with Deleted set. The package reads one file at a time, and leaves it to the caller to choose
// among the versions of a key in several.
//
// # The engine's files
//
// A [Reader] also reads the files under an Ebb database's tables directory. These hold partitions
// of rows of cells, and [Entry] says how they appear. A file is one layer of its table: it may
// hold values that have expired, or that another file overwrites or deletes.
//
// # What is durable
//
// A file is written under its name plus ".tmp", and [Writer.Finish] gives it its own name. Once
// Finish has returned nil, the file survives a crash. Until then a crash leaves under that name
// either the whole file or what was there before. It may also leave the ".tmp" file, which can
// be removed.
//
// # Concurrency
//
// A Reader's methods may run at once. A Writer is for one goroutine at a time, and a path is for
// one Writer at a time.
//
// # Who owns the bytes
//
// [Writer.Add] copies its entry. The entries that are returned are the caller's to keep, also after
// Close. Those of one row of the engine's share their Partition and Key.
package sstable
