package server

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/ebbdb/ebb/cql"
	"github.com/ebbdb/ebb/vfs"
)

func onDisk(f *fixture) { f.dir, f.fs = f.TempDir(), vfs.OS() }

// BenchmarkClients runs the same prepared statements from 64 clients, each waiting for its answer.
func BenchmarkClients(b *testing.B) {
	const (
		clients, rows = 64, 10_000
		insert        = "INSERT INTO t (k, v) VALUES (?, 'a value that is forty bytes long, or so.')"
		get           = "SELECT v FROM t WHERE k = ?"
	)
	f := start(b, onDisk)
	f.setUp("CREATE TABLE t (k int PRIMARY KEY, v text)")

	// A runner runs its statement for one client and key, and returns how many rows that gave.
	type runner func(client, key int) (int, error)
	inProcess := func(text string) runner {
		session := cql.NewSession(f.db, cql.Config{Keyspace: "ks"})
		st, err := session.Prepare(text)
		f.ok(err)
		return func(_, key int) (n int, err error) {
			result, err := session.Execute(b.Context(), st, cql.Params{Values: [][]byte{be.AppendUint32(nil, uint32(key))}})
			if err != nil {
				return 0, err
			}
			for result.Next() {
				n++
			}
			return n, result.Err()
		}
	}
	driver := func(count int) func(string) runner {
		var sessions []*gocql.Session
		for range count {
			sessions = append(sessions, f.connect())
		}
		return func(text string) runner {
			return func(client, key int) (int, error) {
				result := sessions[client%count].Query(text, key).Iter()
				return result.NumRows(), result.Close()
			}
		}
	}
	load := func(b *testing.B, requests int, run runner, wantRows int) []time.Duration {
		latencies := make([]time.Duration, requests)
		var next atomic.Int64
		var all sync.WaitGroup
		for client := range clients {
			all.Go(func() {
				for i := int(next.Add(1)) - 1; i < requests; i = int(next.Add(1)) - 1 {
					began := time.Now()
					if n, err := run(client, i*7919%rows); err != nil || n != wantRows {
						b.Errorf("got %d rows and %v, want %d rows", n, err, wantRows)
						return
					}
					latencies[i] = time.Since(began)
				}
			})
		}
		all.Wait()
		return latencies
	}
	load(b, rows, inProcess(insert), 0)

	ways := []struct {
		name    string
		prepare func(string) runner
	}{{"in-process", inProcess}, {"one-session", driver(1)}, {"64-sessions", driver(clients)}}
	for _, statement := range []struct {
		name, text string
		rows       int
	}{{"select", get, 1}, {"insert", insert, 0}} {
		for _, way := range ways {
			b.Run(statement.name+"/"+way.name, func(b *testing.B) {
				latencies := load(b, b.N, way.prepare(statement.text), statement.rows)
				b.StopTimer()
				slices.Sort(latencies)
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "req/s")
				b.ReportMetric(float64(latencies[b.N*99/100])/float64(time.Microsecond), "p99-µs")
			})
		}
	}
}

// BenchmarkReady times a new database and server, up to a driver's first answered query.
func BenchmarkReady(b *testing.B) {
	for name, place := range map[string]func(*fixture){"memory": func(*fixture) {}, "disk": onDisk} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f := start(b, place)
				session := f.connect()
				f.ok(session.Query("SELECT key FROM system.local").Exec())
				b.StopTimer()
				session.Close()
				f.stop()
				b.StartTimer()
			}
		})
	}
}
