package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/sstable"
)

type sstableJSON struct {
	File  string          `json:"file"`
	Stats json.RawMessage `json:"stats"`
	Table *schema.Table   `json:"table"`
}

// plainJSON is an entry of a file that package sstable wrote.
type plainJSON struct {
	Key       json.RawMessage `json:"key"`
	Value     json.RawMessage `json:"value,omitempty"`
	Timestamp int64           `json:"timestamp"`
	Deleted   bool            `json:"deleted,omitempty"`
}

func (d *dumper) sstable(ctx context.Context) error {
	rows := rowPrinter{out: &d.out}
	skip := func(after, through *sstable.Entry, cause error) {
		rows.endRow()
		d.lose(rows.gap(placeOfEntry(after), placeOfEntry(through)), cause)
	}
	file, err := sstable.Open(ctx, d.path, &sstable.Options{FS: d.fs, SkipDamage: skip})
	if err != nil {
		return err
	}
	defer file.Close()
	stats := file.Stats()
	rows.table = stats.Table
	d.out.open(sstableJSON{File: d.path, Stats: stats.Details, Table: stats.Table}, "rows")
	defer rows.endRow()
	for e, err := range file.Scan(ctx, sstable.Range{}) {
		if err != nil {
			return err
		}
		rows.add(&e)
		if d.out.err != nil {
			break
		}
	}
	return nil
}

func placeOfEntry(e *sstable.Entry) *place {
	if e == nil {
		return nil
	}
	return &place{Partition: e.Partition, Clustering: e.Key}
}

// rowPrinter gathers the entries of each row into one object. It prints cells as they come, so a
// row of any size takes little memory.
type rowPrinter struct {
	renderer
	out *output

	first   sstable.Entry // of the current row
	row     *rowJSON      // nil between rows
	inCells bool          // row has been printed, and its list of cells is open
}

func (p *rowPrinter) add(e *sstable.Entry) {
	if len(e.Partition) == 0 {
		p.out.add(renderPlain(e))
		return
	}
	if p.row == nil || !sameRow(e, &p.first) {
		p.endRow()
		p.first = *e
		p.row = &rowJSON{placeJSON: p.place(e.Partition, e.Key), Token: schema.Token(e.Partition), Head: e.Static}
	}
	stamp := renderTimes(e)
	switch {
	case e.Column != 0:
		p.startCells()
		p.out.add(p.cell(e.Column, e.Path, e.Value, !e.Deleted, stamp))
	case e.RangeEnd:
		p.row.RangeEnds = stamp
	case e.RangeStart:
		p.row.RangeStarts = stamp
	case e.Deleted && e.TTL == 0:
		p.row.Deletion = stamp
	default:
		p.row.Marker = stamp
	}
}

func sameRow(a, b *sstable.Entry) bool {
	return a.Static == b.Static && bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Partition, b.Partition)
}

func (p *rowPrinter) startCells() {
	if !p.inCells {
		p.out.open(p.row, "cells")
		p.inCells = true
	}
}

func (p *rowPrinter) endRow() {
	if p.row != nil {
		p.startCells()
		p.out.close()
	}
	p.row = nil
	p.inCells = false
}

func renderTimes(e *sstable.Entry) *stampJSON {
	out := &stampJSON{Timestamp: e.Timestamp, TTL: uint32(e.TTL / time.Second)}
	switch {
	case e.TTL != 0:
		out.ExpiresAt = new(e.Expiry.Unix())
		out.Expired = e.Deleted
	case e.Deleted:
		out.DeletedAt = new(e.Expiry.Unix())
	}
	return out
}

func renderPlain(e *sstable.Entry) plainJSON {
	out := plainJSON{Key: hexadecimal(e.Key), Timestamp: e.Timestamp, Deleted: e.Deleted}
	if !e.Deleted {
		out.Value = hexadecimal(e.Value)
	}
	return out
}
