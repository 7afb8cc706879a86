package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/ebbdb/ebb"
)

type verifyCommand struct {
	Database databaseFlags `embed:""`
}

func (c *verifyCommand) Run(ctx context.Context) error {
	// Nothing is changed, and Verify reports the log's damage along with any other.
	c.Database.SkipLogDamage = true
	return c.Database.withDatabase(ctx, openReadOnly, func(db *ebb.DB) error {
		if err := db.Verify(ctx); err != nil {
			return err
		}
		tables := db.Metrics().Tables
		files := 0
		bytes := int64(0)
		for _, t := range tables {
			files, bytes = files+len(t.Files), bytes+t.Bytes
		}
		_, err := fmt.Printf("ok: the manifest, the commit log and all SSTables (tables: %d, files: %d, %s)\n",
			len(tables), files, humanize.IBytes(uint64(bytes)))
		return err
	})
}
