// Command ebb-plugin-ucs offers unified compaction as a plugin.
package main

import (
	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/ucs"
	"github.com/ebbdb/ebb/plugins"
)

func main() {
	plugins.Serve(map[string]compaction.Strategy{ucs.Class: ucs.Strategy{}})
}
