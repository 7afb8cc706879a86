// Command ebb-plugin-stcs offers size-tiered compaction as a plugin.
package main

import (
	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/stcs"
	"github.com/ebbdb/ebb/plugins"
)

func main() {
	plugins.Serve(map[string]compaction.Strategy{stcs.Class: stcs.Strategy{}})
}
