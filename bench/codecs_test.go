package bench_test

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

var csvFolder = flag.String("csv", "", "a `folder` with CSV files, at any depth, for Codecs")

// A corpus is CSV files as one table: a partition for each file, and a row for each line after its
// header. Each field has a double column for numbers, and a text column for anything else.
type corpus struct {
	files   [][][]string
	bytes   int
	numbers []ebb.Column[float64]
	texts   []ebb.Column[string]
	columns []ebb.AnyColumn
}

func (c *corpus) add(path string, _ fs.DirEntry, err error) error {
	if err != nil || filepath.Ext(path) != ".csv" {
		return err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	lines, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	} else if len(lines) < 2 {
		return nil
	}
	for i := len(c.texts); i < len(lines[0]); i++ {
		c.numbers, c.texts = append(c.numbers, ebb.Double(fmt.Sprint("n", i))), append(c.texts, ebb.Text(fmt.Sprint("t", i)))
		c.columns = append(c.columns, c.numbers[i], c.texts[i])
	}
	c.files, c.bytes = append(c.files, lines[1:]), c.bytes+len(data)
	return nil
}

func (c *corpus) write(s *store, t *ebb.Table) {
	for p, lines := range c.files {
		for i, fields := range lines {
			values := []ebb.Value{partition.Is(int64(p)), position.Is(int64(i))}
			for j, field := range fields {
				if x, err := strconv.ParseFloat(field, 64); err == nil {
					values = append(values, c.numbers[j].Is(x))
				} else {
					values = append(values, c.texts[j].Is(field))
				}
			}
			s.batch.Insert(t, values...)
			if i%100 == 99 || i == len(lines)-1 {
				s.commit()
			}
		}
	}
}

// read checks one field of a line.
func (c *corpus) read(s *store, t *ebb.Table, p, line, field int) {
	_, err := t.Get(s.b.Context(), &s.row, partition.Is(int64(p)), position.Is(int64(line)))
	s.check(err)
	want := c.files[p][line][field]
	x, err := strconv.ParseFloat(want, 64)
	got, ok := c.numbers[field].Lookup(&s.row)
	if err == nil && (!ok || cmp.Compare(got, x) != 0) || err != nil && c.texts[field].Get(&s.row) != want {
		s.b.Fatalf("field %d of line %d of file %d is not %q", field, line, p, want)
	}
}

// BenchmarkCodecs stores real files with each codec and size of chunk. An op is an uncached point read.
func BenchmarkCodecs(b *testing.B) {
	if *csvFolder == "" {
		b.Skip("needs -csv")
	}
	var data corpus
	if err := filepath.WalkDir(*csvFolder, data.add); err != nil || len(data.files) == 0 {
		b.Fatalf("%s has %d CSV files; error %v", *csvFolder, len(data.files), err)
	}
	for _, codec := range []string{"Noop", "LZ4", "Snappy", "Zstd", "Deflate"} {
		for _, kib := range []int{4, 16, 64} {
			b.Run(fmt.Sprintf("codec=%s/chunk=%dK", codec, kib), func(b *testing.B) {
				s, random := newStore(b, ebb.WithCacheSize(0)), rand.New(rand.NewPCG(1, 2))
				t := s.table("t", ebb.Columns(data.columns...),
					ebb.Configure(func(o *schema.Options) { o.Compression = schema.Compression{Class: codec + "Compressor", ChunkKB: kib} }))
				data.write(s, t)
				start := time.Now()
				s.check(t.Flush(b.Context()))
				flush := time.Since(start)
				for b.Loop() {
					p := random.IntN(len(data.files))
					data.read(s, t, p, random.IntN(len(data.files[p])), random.IntN(len(data.files[p][0])))
				}
				m := t.Metrics()
				b.ReportMetric(float64(m.Bytes)/float64(data.bytes), "table/csv")
				b.ReportMetric(float64(flush)/float64(m.Writes), "flush-ns/row")
			})
		}
	}
}
