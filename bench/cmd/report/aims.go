package main

import (
	"math"
	"slices"
	"strings"
)

const (
	ebb, pebble, badger, rocksdb = "ebb", "pebble", "badger", "rocksdb"

	timeUnit, p99Unit, diskUnit, peakUnit = "ns/op", "p99-ns", "table-B/row", "peak-MiB"

	peakLimit = 250 // MiB, in any ingest
	// A queue is flat if it slows by less than runs differ among themselves.
	queueSlowdownLimit    = 1.33
	shortQueue, longQueue = "Queue/length=1x", "Queue/length=10x"
)

// An aim is the lead that Ebb should have in a benchmark and those under it. A lead of 0 is no aim.
type aim struct {
	benchmark  string
	time, disk float64
	// badgerToo makes the lead one over the better of Pebble and Badger, and not over Pebble.
	badgerToo bool
}

// aims are in the order of the tables. The first that fits a benchmark holds.
var aims = []aim{
	{benchmark: "Ordered/op=fill", time: 2},
	{benchmark: "Ordered/op=get", time: 1.5},
	{benchmark: "Ordered/op=absent", time: 2},
	{benchmark: "Ordered/op=seek", time: 1.2},
	{benchmark: "Ordered/op=scan", time: 1},
	{benchmark: "RewrittenLCS/op=fill", disk: 1},
	{benchmark: "RewrittenLCS", time: 1},
	{benchmark: "RewrittenSTCS/op=fill"},
	{benchmark: "RewrittenSTCS"},
	{benchmark: "LargeValues/op=fill", time: 1.3},
	{benchmark: "LargeValues/op=get", time: 1},
	{benchmark: "Partitioned/op=fill", disk: 1},
	{benchmark: "Partitioned/op=get"},
	{benchmark: "Partitioned/op=scan", time: 1},
	{benchmark: shortQueue, time: 20},
	{benchmark: longQueue, time: 20},
	{benchmark: "YCSB", time: 1},
	{benchmark: "DBBench", time: 1},
	{benchmark: "MillionRows/op=SeriesIngest", time: 5},
	{benchmark: "MillionRows/op=Newest100", time: 2},
	{benchmark: "PointHitCold/block=default", time: 1},

	{benchmark: "SeriesIngest", time: 5, badgerToo: true},
	{benchmark: "SeriesIngestSingle", time: 5, badgerToo: true},
	{benchmark: "RandomIngest", time: 3, badgerToo: true},
	{benchmark: "RandomIngestSingle", time: 3, badgerToo: true},
	{benchmark: "Durable1", time: 1.2, badgerToo: true},
	{benchmark: "Durable64", time: 1.4, badgerToo: true},
	{benchmark: "PointHit", time: 2, badgerToo: true},
	{benchmark: "PointHitCold", time: 2, badgerToo: true},
	{benchmark: "PointHitParallel", badgerToo: true},
	{benchmark: "PointMiss", time: 2, badgerToo: true},
	{benchmark: "Newest100", time: 2, badgerToo: true},
	{benchmark: "Oldest100", time: 2, badgerToo: true},
	{benchmark: "Scan", time: 1.5, badgerToo: true},
	{benchmark: "Mixed", time: 2, badgerToo: true},

	{benchmark: ""}, // any other
}

// place returns the index of the series' aim.
func (s series) place() int {
	return slices.IndexFunc(aims, func(a aim) bool {
		return a.benchmark == "" || strings.HasPrefix(s.benchmark+"/", a.benchmark+"/")
	})
}

// aim returns the lead that Ebb should have, or 0.
func (s series) aim() float64 {
	switch s.unit {
	case timeUnit:
		return aims[s.place()].time
	case diskUnit:
		return aims[s.place()].disk
	case p99Unit:
		return 1
	default:
		return 0
	}
}

// lead returns the rival's median divided by Ebb's, unless either is missing.
func (s series) lead() (float64, bool) {
	rival := s.median(pebble)
	if other := s.median(badger); aims[s.place()].badgerToo && (other < rival || math.IsNaN(rival)) {
		rival = other
	}
	lead := rival / s.median(ebb)
	return lead, lead > 0 && !math.IsInf(lead, 0)
}
