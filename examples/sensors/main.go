// Sensors stores four days of readings, each with a TTL of one day, on a simulated clock.
// The table levels off, and once the sensors fall silent it empties: nothing here deletes or compacts.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ebbdb/ebb"
)

var sensor, at, temp = ebb.Text("sensor"), ebb.Timestamp("at"), ebb.Double("temp")

func main() {
	if err := run(context.Background(), os.Stdout, 500); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, sensors int) (err error) {
	dir, err := os.MkdirTemp("", "ebb-sensors-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	var minutes atomic.Int64
	db, err := ebb.Open(dir, ebb.WithClock(func() time.Time {
		return time.Date(2030, 6, 1, 0, int(minutes.Load()), 0, 0, time.UTC)
	}))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	readings, err := db.EnsureTable(ctx, "metrics.readings",
		ebb.PartitionBy(sensor), ebb.ClusterBy(at.Desc()), ebb.Columns(temp),
		ebb.DefaultTTL(24*time.Hour), ebb.Grace(0), ebb.PurgeWithin(4*time.Hour),
		ebb.Compaction("TimeWindowCompactionStrategy", map[string]string{"compaction_window_unit": "HOURS"}))
	if err != nil {
		return err
	}

	// pass moves the clock on by some half days, in which the given number of sensors report each minute.
	pass := func(halfDays, reporting int) error {
		for range halfDays * 12 {
			for range 60 {
				if err := record(ctx, db, readings, reporting); err != nil {
					return err
				}
				minutes.Add(1)
			}
			// On a real clock, background work keeps up by itself.
			if err := db.WaitIdle(ctx); err != nil {
				return err
			}
			if db.Now().Hour()%6 == 0 {
				m := readings.Metrics()
				bar := strings.Repeat("█", int(m.Bytes)/sensors/100)
				fmt.Fprintf(out, "%s %8d written %5d KiB in files %s\n", db.Now().Format("Mon 15:04"), m.Writes, m.Bytes>>10, bar)
			}
		}
		return nil
	}
	if err := pass(8, sensors); err != nil {
		return err
	}
	if err := query(ctx, out, readings); err != nil {
		return err
	}
	fmt.Fprintln(out, "The sensors fall silent.")
	return pass(3, 0)
}

// record writes one reading of each sensor, as one atomic batch.
func record(ctx context.Context, db *ebb.DB, readings *ebb.Table, sensors int) error {
	b := db.NewBatch()
	now := db.Now()
	for i := range sensors {
		degrees := math.Round(200+50*math.Sin(float64(now.Unix())/14_000+float64(i))) / 10
		b.Insert(readings, sensor.Is(fmt.Sprint("room-", i)), at.Is(now), temp.Is(degrees))
	}
	return b.CommitNoSync(ctx)
}

// query reads both ends of one sensor's partition.
func query(ctx context.Context, out io.Writer, readings *ebb.Table) error {
	room := readings.Partition(sensor.Is("room-7"))
	fmt.Fprintln(out, "\nThe three newest readings of room-7, and the oldest that is left:")
	for _, q := range []ebb.Query{room.Limit(3), room.Reverse().Limit(1)} {
		for row, err := range q.Rows(ctx) {
			if err != nil {
				return err
			}
			left, _ := temp.TTL(row)
			fmt.Fprintf(out, "  %s  %.1f °C  expires in %v\n", at.Get(row).Format("Mon 15:04"), temp.Get(row), left)
		}
	}
	fmt.Fprintln(out)
	return nil
}
