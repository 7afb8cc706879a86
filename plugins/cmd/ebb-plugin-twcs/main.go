// Command ebb-plugin-twcs offers time-window compaction as a plugin.
package main

import (
	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/twcs"
	"github.com/ebbdb/ebb/plugins"
)

func main() {
	plugins.Serve(map[string]compaction.Strategy{twcs.Class: twcs.Strategy{}})
}
