// Package workload holds the benchmarks that Ebb and its peers all run: the
// data, the operations, the checks of what is read, and the measurements.
//
// To add an engine, implement [DB] and [Session] and list it in a [Suite].
package workload

// MemtableSize is the size of every engine's memtable.
const MemtableSize = 64 << 20

// An Engine is a storage engine under test.
type Engine struct {
	Name      string
	BlockSize int // its default size of a block or chunk, in bytes
	// Open creates the database in Config.Dir, or reopens it.
	Open func(Config) (DB, error)
}

// Config is what a workload sets. Everything else is the engine's own tuning.
type Config struct {
	Dir       string
	Shape     Shape
	BlockSize int   // uncompressed bytes in a block or chunk
	CacheSize int64 // bytes
	Durable   bool  // whether each Write waits for an fsync
}

// Shape says which of a Row's columns a table has.
type Shape int

const (
	// Series rows have Temperature, Humidity and Count.
	Series Shape = iota
	// Random rows have Text.
	Random
)

// KeySize is the length of every partition key.
const KeySize = 16

// Row is a row of a table that is partitioned by Partition and clustered by
// Time, newest first. Its slices are lent for the length of one call.
type Row struct {
	Partition []byte
	Time      int64 // milliseconds since 1970

	Temperature, Humidity float64
	Count                 int64

	Text []byte
}

// DB is an open database with one table.
type DB interface {
	// NewSession returns a handle for one goroutine.
	NewSession() Session
	// Settle flushes the memtables and waits until compaction is quiet.
	Settle() error
	Stats() Stats
	Close() error
}

// Stats describes a settled database.
type Stats struct {
	TableBytes  int64 // in SSTables
	Compactions int64 // since it was opened
}

// A Session may keep buffers from call to call, but each read must see all
// earlier writes. Reads fill in the key and every column of the table's Shape.
type Session interface {
	// Write commits rows as one atomic batch.
	Write(rows []Row) error
	// Get visits one row, if it exists.
	Get(partition []byte, time int64, visit func(*Row)) error
	// Contains looks for a row that is expected to be absent.
	Contains(partition []byte, time int64) (bool, error)
	// Newest visits a partition's newest rows, newest first.
	Newest(partition []byte, limit int, visit func(*Row)) error
	// Oldest visits a partition's oldest rows, oldest first.
	Oldest(partition []byte, limit int, visit func(*Row)) error
	// Scan visits every row, in any order.
	Scan(visit func(*Row)) error
}
