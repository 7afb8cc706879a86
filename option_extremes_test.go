package ebb_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

// survivesItsLife takes a table through flushes, merges, a purge, a crash and a reopen.
func survivesItsLife(r *rig, opts ...ebb.TableOption) {
	const rows = 40
	tb := r.create("t", append([]ebb.TableOption{withCodec("LZ4Compressor"), ebb.Compaction("SizeTieredCompactionStrategy", nil)}, opts...)...)
	for c := range 5 {
		tb.bulk(rows, func(b *ebb.Batch, table *ebb.Table, p int) {
			b.Insert(table, rigRow(p, c, filler(numberedMarker(p), 100))...).TTL(0)
		})
		tb.insertTTL(c, -1, "expires", time.Second)
		tb.flush()
		r.wait(time.Second)
		r.idle()
	}
	tb.delete(0, 0)
	tb.counts(5*rows - 1)
	tb.purge()
	tb.compact()
	r.must(r.db.Verify(r.Context()))
	if m := tb.metrics(); m.StrategyFailures > 0 || r.db.Metrics().BackgroundFailures > 0 || m.PurgeLateness > 0 {
		r.Errorf("%d failures of the strategy (%v), %v, and %v late", m.StrategyFailures, m.StrategyError, r.db.Metrics().BackgroundError, m.PurgeLateness)
	}
	tb.insert(0, 0, "back")
	r.crash()
	r.reopen()
	tb.counts(5 * rows)
}

func TestTableOptionsWorkAtBothEnds(t *testing.T) {
	const most = math.MaxInt32
	for name, set := range map[string]func(*schema.Options){
		"least times": func(o *schema.Options) { o.DefaultTTL, o.GCGrace, o.PurgeWithin, o.FlushPeriodMillis = 1, 0, 1, 1 },
		"most times": func(o *schema.Options) {
			o.DefaultTTL, o.GCGrace, o.PurgeWithin, o.FlushPeriodMillis = schema.MaxTTL, most, most, most
		},
		"long grace":       func(o *schema.Options) { o.GCGrace, o.PurgeWithin = most, 1 },
		"long deadline":    func(o *schema.Options) { o.GCGrace, o.PurgeWithin = 0, most },
		"finest filter":    func(o *schema.Options) { o.BloomFPChance = math.Nextafter(0.0000671, 1) },
		"coarsest filter":  func(o *schema.Options) { o.BloomFPChance = math.Nextafter(1, 0) },
		"no filter":        func(o *schema.Options) { o.BloomFPChance = 1 },
		"largest chunks":   func(o *schema.Options) { o.Compression.ChunkKB = schema.MaxChunkKB },
		"plain and large":  func(o *schema.Options) { o.Compression = schema.Compression{ChunkKB: schema.MaxChunkKB} },
		"least ratio":      func(o *schema.Options) { o.Compression.MinRatio = 1 },
		"most ratio":       func(o *schema.Options) { o.Compression.MinRatio = math.MaxFloat64 },
		"one cached row":   func(o *schema.Options) { o.Caching = schema.Caching{RowsPerPartition: 1} },
		"most cached rows": func(o *schema.Options) { o.Caching.RowsPerPartition = most },
		"all cached rows":  func(o *schema.Options) { o.Caching.RowsPerPartition = schema.AllRows },
		"feed":             func(o *schema.Options) { o.CDC = true },
		"least stored":     func(o *schema.Options) { o.CRCCheckChance, o.MinIndexInterval, o.MaxIndexInterval = 0, 1, 1 },
		"most stored": func(o *schema.Options) {
			o.MinIndexInterval, o.MaxIndexInterval, o.Comment = most, most, strings.Repeat("é", 1<<15)
		},
	} {
		t.Run(name, func(t *testing.T) { survivesItsLife(newRig(t), ebb.Configure(set)) })
	}
}

// settings returns one option for each value of each key. The values are separated by spaces.
func settings(values map[string]string) (all []map[string]string) {
	for key, list := range values {
		for value := range strings.FieldsSeq(list) {
			all = append(all, map[string]string{key: value})
		}
	}
	return all
}

func TestCodecOptionsWorkAtBothEnds(t *testing.T) {
	for class, options := range map[string][]map[string]string{
		"ZstdCompressor": settings(map[string]string{"compression_level": "-131072 0 6 10 19 22"}),
		"LZ4Compressor": {
			{"lz4_compressor_type": "high", "lz4_high_compressor_level": "1"},
			{"lz4_compressor_type": "high", "lz4_high_compressor_level": "17"},
		},
		"SnappyCompressor": {nil}, "DeflateCompressor": {nil}, "NoopCompressor": {nil},
	} {
		for _, own := range options {
			t.Run(fmt.Sprint(class, own), func(t *testing.T) {
				survivesItsLife(newRig(t), ebb.Configure(func(o *schema.Options) {
					o.Compression = schema.Compression{Class: class, Options: own}
				}))
			})
		}
	}
}

func TestStrategyOptionsWorkAtBothEnds(t *testing.T) {
	const int32Max, int64Max, floatMax = "2147483647", "9223372036854775807", "1.7e308"
	common := settings(map[string]string{"tombstone_threshold": floatMax, "tombstone_compaction_interval": int64Max, "enabled": "false"})
	common = append(common, map[string]string{"tombstone_threshold": "0", "tombstone_compaction_interval": "0", "unchecked_tombstone_compaction": "true"})
	tiering := []map[string]string{
		{"min_threshold": "2", "max_threshold": "2"},
		{"min_threshold": int32Max, "max_threshold": int32Max, "min_sstable_size": int64Max},
		{"bucket_low": "-" + floatMax, "bucket_high": floatMax, "min_sstable_size": "0"},
		{"bucket_low": "-2", "bucket_high": "-1", "min_sstable_size": "0"},
	}
	for class, own := range map[string][]map[string]string{
		"SizeTieredCompactionStrategy": tiering,
		"LeveledCompactionStrategy": append(settings(map[string]string{
			"sstable_size_in_mb": "1 " + int32Max, "fanout_size": "1 " + int32Max, "single_sstable_uplevel": "true",
		}), tiering...),
		"TimeWindowCompactionStrategy": append([]map[string]string{
			{"compaction_window_unit": "MINUTES", "timestamp_resolution": "SECONDS", "expired_sstable_check_frequency_seconds": "0"},
			{"compaction_window_size": int32Max, "timestamp_resolution": "NANOSECONDS", "expired_sstable_check_frequency_seconds": int64Max},
		}, tiering...),
		"UnifiedCompactionStrategy": append(settings(map[string]string{
			"scaling_parameters": "N T16777215 L16777215 -8388608 8388607", "target_sstable_size": "1MiB 15EiB",
			"base_shard_count": "1 " + int32Max, "sstable_growth": "0 1", "flush_size_override": "1MiB 15EiB", "min_sstable_size": "0B 1B",
			"max_sstables_to_compact": "-2147483648 1 " + int32Max, "overlap_inclusion_method": "NONE SINGLE",
		}), map[string]string{"base_shard_count": int32Max, "min_sstable_size": "0B"}),
	} {
		for _, options := range append(own, common...) {
			t.Run(fmt.Sprint(class, options), func(t *testing.T) { survivesItsLife(newRig(t), ebb.Compaction(class, options)) })
		}
	}
}

func TestOpenOptionsWorkAtBothEnds(t *testing.T) {
	for i, opts := range [][]ebb.Option{
		{ebb.WithMemtableBudget(4 << 10)}, {ebb.WithMemtableBudget(4 << 30)},
		{ebb.WithCacheSize(0)}, {ebb.WithCacheSize(1)}, {ebb.WithCacheSize(math.MaxInt64)},
		{ebb.WithLogLimit(4 << 10)}, {ebb.WithLogLimit(math.MaxInt64)},
		{ebb.WithFeedLimit(math.MaxInt64)},
		{ebb.WithOpenFiles(20)}, {ebb.WithOpenFiles(math.MaxInt)},
		{ebb.WithPurgeRate(1)}, {ebb.WithPurgeRate(math.MaxInt64)},
		{ebb.WithSyncPeriod(1)}, {ebb.WithSyncPeriod(math.MaxInt64)},
		{ebb.WithDatacenters()}, {ebb.WithClockReset(), ebb.WithSkipLogDamage()},
		{ebb.WithCodecs(nil), ebb.WithStrategies(nil), nil},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			withRunningRig(t, func(r *rig) {
				survivesItsLife(r, ebb.Configure(func(o *schema.Options) { o.CDC, o.Caching.RowsPerPartition = true, schema.AllRows }))
			}, opts...)
		})
	}
	t.Run("least feed", func(t *testing.T) { survivesItsLife(newRig(t, ebb.WithFeedLimit(1))) })
}
