package peers_test

import (
	"encoding/binary"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/bench/internal/workload"
)

var expireIn = flag.Duration("expiry", 0, "when the rows of Expiry expire: long enough for both engines to write them")

const expirySensors = 10_000

// BenchmarkExpiry writes rows that all expire at one second of the real clock, and makes no further
// call. It reports the share of each engine's table bytes that is on disk five seconds later.
func BenchmarkExpiry(b *testing.B) {
	if *expireIn <= 0 {
		b.Skip("needs -expiry")
	}
	expiry, ebbDir, badgerDir := time.Now().Add(*expireIn).Truncate(time.Second), b.TempDir(), b.TempDir()
	inEbb, inBadger := expiringEbb(b, ebbDir, expiry), expiringBadger(b, badgerDir, expiry)
	ebbBytes, badgerBytes := tableBytes(b, ebbDir), tableBytes(b, badgerDir)
	if !inEbb() || !inBadger() || ebbBytes == 0 || badgerBytes == 0 {
		b.Fatal("the rows are not in the tables: is -expiry too short?")
	}
	time.Sleep(time.Until(expiry.Add(5 * time.Second)))
	ebbLeft, badgerLeft := tableBytes(b, ebbDir), tableBytes(b, badgerDir)
	if inEbb() || inBadger() {
		b.Fatal("a row has not expired")
	}
	report := func(engine string, before, left float64) {
		b.Run("engine="+engine, func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(before/(1<<20), "table-MiB")
			b.ReportMetric(100*left/before, "%-left")
		})
	}
	report("ebb", ebbBytes, ebbLeft)
	report("badger", badgerBytes, badgerLeft)
}

func check(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

func tableBytes(b *testing.B, dir string) (total float64) {
	check(b, filepath.Walk(dir, func(path string, info os.FileInfo, err error) error {
		if err == nil && filepath.Ext(path) == ".sst" {
			total += float64(info.Size())
		} else if errors.Is(err, os.ErrNotExist) { // background work has just removed it
			return nil
		}
		return err
	}))
	return total
}

// expiringEbb fills and flushes a database, and returns a function that looks for its first row.
func expiringEbb(b *testing.B, dir string, expiry time.Time) (found func() bool) {
	db, err := ebb.Open(dir, ebb.WithNoSync())
	check(b, err)
	b.Cleanup(func() { check(b, db.Close()) })
	sensor, at, count := ebb.Bigint("sensor"), ebb.Bigint("at"), ebb.Bigint("count")
	table, err := db.EnsureTable(b.Context(), "bench.rows", ebb.PartitionBy(sensor), ebb.ClusterBy(at), ebb.Columns(count), ebb.Grace(0))
	check(b, err)
	batch := db.NewBatch()
	for i := range int64(workload.Rows()) {
		batch.Insert(table, sensor.Is(i%expirySensors), at.Is(i), count.Is(i*i)).ExpireAt(expiry)
		if i%100 == 99 {
			check(b, batch.Commit(b.Context()))
		}
	}
	check(b, errors.Join(batch.Commit(b.Context()), db.Flush(b.Context())))
	return func() bool {
		found, err := table.Get(b.Context(), new(ebb.Row), sensor.Is(0), at.Is(0))
		check(b, err)
		return found
	}
}

// expiringBadger is like expiringEbb. Badger flushes only by closing.
func expiringBadger(b *testing.B, dir string, expiry time.Time) (found func() bool) {
	opts := badger.DefaultOptions(dir).WithDetectConflicts(false).WithLogger(nil)
	db, err := badger.Open(opts)
	check(b, err)
	key := func(i uint64) []byte {
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, i%expirySensors), i)
	}
	batch := db.NewWriteBatch()
	for i := range uint64(workload.Rows()) {
		check(b, batch.SetEntry(&badger.Entry{Key: key(i), Value: binary.BigEndian.AppendUint64(nil, i*i), ExpiresAt: uint64(expiry.Unix())}))
	}
	check(b, errors.Join(batch.Flush(), db.Close()))
	db, err = badger.Open(opts)
	check(b, err)
	b.Cleanup(func() { check(b, db.Close()) })
	return func() bool {
		err := db.View(func(txn *badger.Txn) error { _, err := txn.Get(key(0)); return err })
		if !errors.Is(err, badger.ErrKeyNotFound) {
			check(b, err)
		}
		return err == nil
	}
}
