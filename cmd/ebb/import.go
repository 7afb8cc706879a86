package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cmd/ebb/internal/csvio"
	"github.com/ebbdb/ebb/cmd/ebb/internal/display"
	"github.com/ebbdb/ebb/schema"
)

type importCommand struct {
	databaseFlags
	Table string `arg:"" help:"The table, as keyspace.table."`
	File  string `arg:"" help:"The CSV file, or - for standard input. Its header names the columns."`

	Null        string            `placeholder:"TEXT" help:"The text that marks a missing value. The default is an empty field."`
	TTL         *int64            `placeholder:"SECONDS" help:"Expire the rows after this long, in place of the table's default; 0 is never."`
	Set         map[string]string `mapsep:"none" placeholder:"COLUMN=VALUE" help:"Give a column that the file lacks one value in every row."`
	SkipUnknown bool              `help:"Leave out the file's columns that the table lacks."`
	Trim        bool              `help:"Remove the spaces around text."`
	Decimal     string            `enum:"point,comma," default:"" placeholder:"point|comma" help:"The decimal mark. The other may then separate thousands."`
	DateOrder   string            `enum:"dmy,mdy," default:"" placeholder:"dmy|mdy" help:"Whether 03/04/2024 has the day or the month first."`
	Epoch       string            `enum:"s,ms,us,ns," default:"" placeholder:"s|ms|us|ns" help:"The unit of timestamps that are numbers since 1970."`
	Raw         bool              `help:"Keep the apostrophe in text such as '=1+2, which export adds for spreadsheets."`
}

func (c *importCommand) Run(ctx context.Context) error {
	options, err := c.csvOptions()
	if err != nil {
		return err
	}
	file, name := os.Stdin, "standard input"
	if c.File != "-" {
		if file, err = os.Open(c.File); err != nil {
			return err
		}
		defer file.Close()
		name = c.File
	}
	return c.withDatabase(ctx, openExisting, func(db *ebb.DB) error {
		table, err := findTable(db, c.Table)
		if err != nil {
			return err
		}
		in := &countingReader{Reader: file}
		written := new(csvio.Written)
		stop := display.Progress(fileSize(file), func() (int64, string) {
			return in.count.Load(), display.Count(written.Rows.Load(), "row") + " imported"
		})
		err = csvio.Import(ctx, db, table, in, options, written)
		stop()
		if err != nil {
			return fmt.Errorf("%s: %w\n%s", name, err, partialImport(written, err))
		}
		fmt.Fprintf(os.Stderr, "Imported %s into %s.\n", display.Count(written.Rows.Load(), "row"), table.Definition())
		if written.PaddedLine > 0 {
			fmt.Fprintf(os.Stderr, "Text was stored with the spaces around it, first on line %d; --trim removes them.\n", written.PaddedLine)
		}
		return nil
	})
}

func (c *importCommand) csvOptions() (csvio.Options, error) {
	o := csvio.Options{
		Format:   csvio.Format{Null: c.Null, Raw: c.Raw},
		Spelling: csvio.Spelling{Decimal: c.Decimal, DateOrder: c.DateOrder, Epoch: c.Epoch},
		Set:      c.Set, SkipUnknown: c.SkipUnknown, Trim: c.Trim,
	}
	if c.TTL != nil {
		if *c.TTL < 0 || *c.TTL > schema.MaxTTL {
			return o, fmt.Errorf("--ttl must be from 0 to %d seconds, not %d", schema.MaxTTL, *c.TTL)
		}
		o.TTL = new(time.Duration(*c.TTL) * time.Second)
	}
	return o, o.Validate()
}

// partialImport says what a failed import has left in the table.
func partialImport(written *csvio.Written, err error) string {
	rows := written.Rows.Load()
	line := written.Line.Load()
	const again = "Importing the whole file again is safe."
	switch {
	case errors.Is(err, csvio.ErrUnsure):
		return fmt.Sprintf("The database took %s, through line %d, but its disk may hold fewer, or one batch more. %s",
			display.Count(rows, "row"), line, again)
	case rows == 0:
		return "Nothing was written."
	}
	return fmt.Sprintf("Wrote %s, through line %d, and nothing after. %s", display.Count(rows, "row"), line, again)
}

// fileSize returns 0 for a pipe.
func fileSize(f *os.File) int64 {
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		return info.Size()
	}
	return 0
}

type countingReader struct {
	io.Reader
	count atomic.Int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count.Add(int64(n))
	return n, err
}
