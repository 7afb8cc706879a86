// Command ebb-plugin-lcs offers levelled compaction as a plugin.
package main

import (
	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/lcs"
	"github.com/ebbdb/ebb/plugins"
)

func main() {
	plugins.Serve(map[string]compaction.Strategy{lcs.Class: lcs.Strategy{}})
}
