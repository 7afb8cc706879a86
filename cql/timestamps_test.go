package cql_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ebbdb/ebb/cql"
)

// stampedAt returns a driver's timestamp that is some microseconds from the database's clock.
func (f *fixture) stampedAt(offset int64) cql.Params {
	return cql.Params{Timestamp: f.db.Now().UnixMicro() + offset, HasTimestamp: true}
}

// The clock stands still, so every request falls in one millisecond.
func TestAClientsWritesKeepTheirOrderAroundConditionalOnes(t *testing.T) {
	for _, skew := range []int64{0, -5_000_000, 5_000_000} {
		f := newFixture(t, createT)
		random := rand.New(rand.NewPCG(1, uint64(skew)))
		want := map[int]string{}
		for i := range 500 {
			p := random.IntN(2)
			where := fmt.Sprintf(" WHERE p = %d AND c = 1", p)
			v := fmt.Sprint(random.IntN(1000))
			insert := fmt.Sprintf("INSERT INTO t (p, c, v) VALUES (%d, 1, '%s')", p, v)
			var text string
			switch kind := random.IntN(6); {
			case i < 2: // Two plain writes alone would tie, as they do in Cassandra.
				p, text = i, fmt.Sprintf("INSERT INTO t (p, c, v) VALUES (%d, 1, '%s') IF NOT EXISTS", i, v)
			case kind == 0 && want[p] == "":
				text = insert + " IF NOT EXISTS"
			case kind == 0:
				text = "UPDATE t SET v = '" + v + "'" + where + " IF EXISTS"
			case kind == 1:
				text, v = "DELETE FROM t"+where+" IF EXISTS", ""
			case kind == 2:
				text, v = "DELETE FROM t"+where, ""
			case kind == 3:
				text = fmt.Sprintf("BEGIN BATCH %s; INSERT INTO t (p, c, v) VALUES (%d, 1, '%s') APPLY BATCH", insert, 1-p, v)
				want[1-p] = v
			default:
				text = insert
			}
			want[p] = v
			connection := cql.NewSession(f.db, cql.Config{Keyspace: "ks"})
			_, err := lines(connection.Query(t.Context(), text, f.stampedAt(skew)))
			f.check(err)
			for p, v := range want {
				if got := strings.Join(f.must(fmt.Sprint("SELECT v FROM t WHERE p = ", p))[1:], ""); got != v {
					t.Fatalf("with a skew of %d, after write %d, %s, row %d has %q, want %q", skew, i, text, p, got, v)
				}
			}
		}
	}
}

func TestOtherTimestampsAreKeptAsGiven(t *testing.T) {
	f := newFixture(t, createT)
	now := f.stampedAt(0)
	f.expect("true")(f.query("INSERT INTO t (p, c, v) VALUES (1, 1, 'a') IF NOT EXISTS", now))
	for row, c := range []struct {
		p      int
		using  string
		params cql.Params
		want   int64
	}{
		{1, fmt.Sprint(" USING TIMESTAMP ", now.Timestamp), now, now.Timestamp},
		{1, "", f.stampedAt(-1000), now.Timestamp - 1000}, // It was sent before the conditional write.
		{1, "", f.stampedAt(1000), now.Timestamp + 1000},
		{2, "", now, now.Timestamp},
	} {
		f.expect("")(f.query(fmt.Sprintf("INSERT INTO t (p, c, v) VALUES (%d, %d, 'b')%s", c.p, 2+row, c.using), c.params))
		f.expect(fmt.Sprint(c.want))(f.query(fmt.Sprintf("SELECT writetime(v) FROM t WHERE p = %d AND c = %d", c.p, 2+row), now))
	}
}

func TestAFarFutureTimestampDoesNotSpreadToOtherRows(t *testing.T) {
	f := newFixture(t, createT)
	now := f.stampedAt(0)
	f.must(fmt.Sprint("INSERT INTO t (p, c, v) VALUES (1, 1, 'a') USING TIMESTAMP ", f.db.Now().UnixNano()))
	f.expect("true")(f.query("UPDATE t SET v = 'b' WHERE p = 1 AND c = 1 IF EXISTS", now))
	f.expect("")(f.query("BEGIN BATCH INSERT INTO t (p, c, v) VALUES (1, 2, 'c') INSERT INTO t (p, c, v) VALUES (2, 2, 'c') APPLY BATCH", now))
	for _, p := range []string{"1", "2"} {
		f.expect(fmt.Sprint(now.Timestamp))(f.query("SELECT writetime(v) FROM t WHERE c = 2 AND p = "+p, now))
	}
}

func TestCountersKeepTheirOrderWithinAMillisecond(t *testing.T) {
	f := newFixture(t, "CREATE TABLE n (p int PRIMARY KEY, n counter)")
	for range 10 {
		f.expect("")(f.query("UPDATE n SET n += 2 WHERE p = 1", f.stampedAt(0)))
		f.expect("2")(f.query("SELECT n FROM n", cql.Params{}))
		f.expect("")(f.query("DELETE FROM n WHERE p = 1", f.stampedAt(0)))
		f.expect("")(f.query("SELECT n FROM n", cql.Params{}))
	}
}
