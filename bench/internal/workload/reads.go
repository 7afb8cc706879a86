package workload

import (
	"fmt"
	"runtime"
	"testing"
)

// PointHit reads random rows of the random data, all cached.
func (s Suite) PointHit(b *testing.B) {
	s.each(b, Random, func(t *trial) { t.pointHits(t.warm(t.open(t.load()))) })
}

// PointHitCold is PointHit with an 8 MiB cache, at two sizes of block and at
// each engine's own. The files are still in the system's cache.
func (s Suite) PointHitCold(b *testing.B) {
	for _, kib := range []int{4, 64} {
		b.Run(fmt.Sprintf("block=%dK", kib), func(b *testing.B) {
			s.each(b, Random, func(t *trial) {
				t.config.BlockSize = kib << 10
				t.coldHits()
			})
		})
	}
	b.Run("block=default", func(b *testing.B) { s.each(b, Random, (*trial).coldHits) })
}

func (t *trial) coldHits() {
	t.config.CacheSize = smallCache
	db := t.open(t.load())
	t.check(t.data.spotCheck(db, t.data.rows))
	t.pointHits(db)
}

// PointHitParallel is PointHit from one goroutine per core. The ratio of their times is the speed-up.
func (s Suite) PointHitParallel(b *testing.B) {
	s.each(b, Random, func(t *trial) {
		db := t.warm(t.open(t.load()))
		workers := runtime.GOMAXPROCS(0)
		each := min(t.data.rows, 50_000)
		var round uint64
		t.repeat(workers*each, func() error {
			round++
			return inParallel(workers, func(w int) (err error) {
				r := t.data.newReader(db)
				for i := 0; i < each && err == nil; i++ {
					err = r.getRandom(round<<32 + uint64(w*each+i))
				}
				return err
			})
		})
	})
}

// PointMiss looks for rows in absent partitions.
func (s Suite) PointMiss(b *testing.B) {
	s.each(b, Random, func(t *trial) {
		session := t.warm(t.open(t.load())).NewSession()
		key := &t.data.newRows(1)[0]
		t.ReportAllocs()
		for n := uint64(0); t.Loop(); n++ {
			setPartition(key, pick(mix(n), devices), false)
			if found, err := session.Contains(key.Partition, epoch+int64(pick(mix(^n), t.data.rows))); found || err != nil {
				t.Fatalf("looking for the absent %s: %v, %v", key.Partition, found, err)
			}
		}
	})
}

// Newest100 reads the newest 100 rows of a random sensor, all cached.
func (s Suite) Newest100(b *testing.B) { s.each(b, Series, (*trial).newest) }

// Oldest100 reads a sensor's oldest 100 rows, against the clustering order.
func (s Suite) Oldest100(b *testing.B) { s.each(b, Series, (*trial).oldest) }

// Scan reads the whole series, all cached. An op is one row.
func (s Suite) Scan(b *testing.B) {
	s.each(b, Series, func(t *trial) {
		var got, want uint64
		row := &t.data.newRows(1)[0]
		for i := range t.data.rows {
			t.data.fill(row, i)
			want += digest(row)
		}
		session := t.open(t.load()).NewSession()
		scan := func() error {
			got = 0
			if err := session.Scan(func(r *Row) { got += digest(r) }); err != nil || got == want {
				return err
			}
			return fmt.Errorf("the scan's digest is %x, not %x", got, want)
		}
		t.check(scan())
		t.repeat(t.data.rows, scan)
	})
}

// warm fills the cache. A scan alone might bypass it.
func (t *trial) warm(db DB) DB {
	r := t.data.newReader(db)
	t.check(r.session.Scan(func(*Row) {}))
	for n := range uint64(t.data.rows / 8) {
		t.check(r.getRandom(1<<63 + n))
	}
	return db
}

func (t *trial) pointHits(db DB) {
	r := t.data.newReader(db)
	t.ReportAllocs()
	for n := uint64(0); t.Loop(); n++ {
		t.check(r.getRandom(n))
	}
}

func (t *trial) newest() { t.slices(true) }

func (t *trial) oldest() { t.slices(false) }

func (t *trial) slices(newest bool) {
	session := t.open(t.load()).NewSession()
	slice := session.Oldest
	if newest {
		slice = session.Newest
	}
	var got uint64
	visit := func(r *Row) { got = chain(got, r) }
	key := &t.data.newRows(1)[0]
	want := t.data.sliceDigests(newest)
	read := func(sensor int) {
		got = 0
		setPartition(key, sensor, true)
		if err := slice(key.Partition, sliceRows, visit); err != nil || got != want[sensor] {
			t.Fatalf("the rows of %s are wrong; error %v", key.Partition, err)
		}
	}
	for sensor := range t.data.sensors {
		read(sensor)
	}
	t.ReportAllocs()
	for n := uint64(0); t.Loop(); n++ {
		read(pick(mix(n), t.data.sensors))
	}
}

// chain extends a digest that depends on the order of rows.
func chain(sofar uint64, r *Row) uint64 { return sofar*31 + digest(r) }

// sliceDigests returns what each sensor's slice must come to.
func (d dataset) sliceDigests(newest bool) []uint64 {
	row := &d.newRows(1)[0]
	digests := make([]uint64, d.sensors)
	for sensor := range digests {
		i := sensor
		step := d.sensors
		if newest {
			i = sensor + (d.rows-1-sensor)/d.sensors*d.sensors
			step = -d.sensors
		}
		for n := range sliceRows {
			d.fill(row, i+n*step)
			digests[sensor] = chain(digests[sensor], row)
		}
	}
	return digests
}
