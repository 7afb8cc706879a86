package main

import (
	"context"

	"github.com/ebbdb/ebb"
)

type backupCommand struct {
	databaseFlags
	Dest string `arg:"" help:"The backup's directory, which must be new or empty."`
}

func (c *backupCommand) Run(ctx context.Context) error {
	return c.withDatabase(ctx, openReadOnly, func(db *ebb.DB) error { return db.Backup(ctx, c.Dest) })
}
