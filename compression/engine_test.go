package compression_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/vfs"
)

func TestFilesKeepTheCodecThatWroteThem(t *testing.T) {
	ctx, fs := t.Context(), vfs.NewMem()
	id, body, text := ebb.Int("id"), ebb.Text("body"), strings.Repeat("ebb and flow ", 1000)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// session opens the table, calls do and reads both rows.
	session := func(codecs map[string]compression.Factory, do func(*ebb.DB, *ebb.Table)) error {
		db, err := ebb.Open("db", ebb.WithFS(fs), ebb.WithCodecs(codecs))
		if err != nil {
			return err
		}
		defer func() { must(db.Close()) }()
		table, err := db.EnsureTable(ctx, "k.t", ebb.PartitionBy(id), ebb.Columns(body))
		must(err)
		do(db, table)
		for n := range int32(2) {
			var row ebb.Row
			if _, err := table.Get(ctx, &row, id.Is(n)); err != nil {
				return err
			} else if body.Get(&row) != text {
				t.Errorf("row %d is wrong", n)
			}
		}
		return nil
	}
	nothing := func(*ebb.DB, *ebb.Table) {}

	must(session(customCodecs, func(db *ebb.DB, table *ebb.Table) {
		for n, class := range []string{"LZWCompressor", "ZstdCompressor"} {
			must(table.Alter(ctx, compressWith(class)))
			b := db.NewBatch()
			b.Insert(table, id.Is(int32(n)), body.Is(text))
			must(b.Commit(ctx))
			must(table.Flush(ctx))
		}
	}))
	if err := session(nil, nothing); !errors.Is(err, compression.ErrUnknownCodec) || !strings.Contains(err.Error(), "LZWCompressor") {
		t.Errorf("without the codec: %v", err)
	}
	must(session(customCodecs, func(_ *ebb.DB, table *ebb.Table) { must(table.Compact(ctx)) }))
	must(session(nil, nothing))
}
