package plugins_test

import (
	"context"
	"log"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/plugins"
)

func ExampleLoad() {
	if err := useLazyLevelling(context.Background(), "bin", "data"); err != nil {
		log.Fatal(err)
	}
}

func useLazyLevelling(ctx context.Context, pluginDir, dataDir string) error {
	host, err := plugins.Load(ctx, pluginDir)
	if err != nil {
		return err
	}
	defer host.Close()

	db, err := ebb.Open(dataDir, ebb.WithStrategies(host.Strategies()))
	if err != nil {
		return err
	}
	defer db.Close()

	_, err = db.EnsureTable(ctx, "app.events", ebb.PartitionBy(ebb.Int("id")), ebb.Columns(ebb.Text("body")),
		ebb.Compaction("LazyLevelingStrategy", map[string]string{"fanout": "2"}))
	return err
}
