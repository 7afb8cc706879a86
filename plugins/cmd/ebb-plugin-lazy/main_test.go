package main

import (
	"testing"

	"github.com/ebbdb/ebb/compaction/compactiontest"
)

func TestConformance(t *testing.T) {
	compactiontest.Run(t, lazy{}, map[string]string{"fanout": "3"})
}
