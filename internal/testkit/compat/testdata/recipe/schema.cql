CREATE KEYSPACE app WITH replication = {'class': 'NetworkTopologyStrategy', 'east': 3, 'west': '3/1'};
USE app;

CREATE TYPE point (x int, y int);
CREATE TYPE place (name text, at frozen<point>, tags frozen<set<text>>);

CREATE TABLE scalars (id int PRIMARY KEY, c_ascii ascii, c_bigint bigint, c_blob blob, c_boolean boolean, c_date date,
  c_decimal decimal, c_double double, c_duration duration, c_float float, c_inet inet, c_int int, c_smallint smallint,
  c_text text, c_time time, c_timestamp timestamp, c_timeuuid timeuuid, c_tinyint tinyint, c_uuid uuid, c_varint varint);

-- Every type that has an ordered encoding, in each direction.
CREATE TABLE ascending (p int, q text, a ascii, b bigint, c blob, d boolean, e date, f decimal, g double, h float, i inet,
  j int, k smallint, l text, m time, n timestamp, o timeuuid, r tinyint, s uuid, t varint, u frozen<list<int>>,
  v frozen<set<text>>, w frozen<map<int, text>>, x tuple<int, text>, y frozen<point>,
  PRIMARY KEY ((p, q), a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, r, s, t, u, v, w, x, y));
CREATE TABLE descending (p int, q text, a ascii, b bigint, c blob, d boolean, e date, f decimal, g double, h float, i inet,
  j int, k smallint, l text, m time, n timestamp, o timeuuid, r tinyint, s uuid, t varint, u frozen<list<int>>,
  v frozen<set<text>>, w frozen<map<int, text>>, x tuple<int, text>, y frozen<point>,
  PRIMARY KEY ((p, q), a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, r, s, t, u, v, w, x, y))
  WITH CLUSTERING ORDER BY (a DESC, b DESC, c DESC, d DESC, e DESC, f DESC, g DESC, h DESC, i DESC, j DESC, k DESC, l DESC,
    m DESC, n DESC, o DESC, r DESC, s DESC, t DESC, u DESC, v DESC, w DESC, x DESC, y DESC);

CREATE TABLE nested (id int PRIMARY KEY, l list<text>, s set<int>, m map<text, frozen<list<int>>>, u place,
  f frozen<map<text, frozen<point>>>, t tuple<int, text, frozen<set<int>>>);

CREATE TABLE deletions (p text, a int, b int, shared text STATIC, labels set<text> STATIC, v text, PRIMARY KEY (p, a, b))
  WITH CLUSTERING ORDER BY (a ASC, b DESC) AND compaction = {'class': 'SizeTieredCompactionStrategy', 'enabled': false};

CREATE TABLE expiring (id int PRIMARY KEY, a text, b text, s set<int>) WITH default_time_to_live = 172800;

CREATE TABLE hits (page text, day int, n counter, total counter STATIC, PRIMARY KEY (page, day));

CREATE TABLE people (id int PRIMARY KEY, a text MASKED WITH DEFAULT, b text MASKED WITH mask_null(),
  c frozen<list<int>> MASKED WITH mask_replace([7]), d text MASKED WITH mask_inner(1, 1),
  e text MASKED WITH mask_outer(1, 1, '#'), f blob MASKED WITH mask_hash('MD5'));

CREATE TABLE altered (old_id int PRIMARY KEY, kept text, gone text, back list<int>);

CREATE TABLE "Compact" (p int, "Quoted ""é""" int, v text, PRIMARY KEY (p, "Quoted ""é""")) WITH COMPACT STORAGE
  AND comment = 'it''s every option' AND gc_grace_seconds = 900000 AND purge_within_seconds = 800000
  AND memtable_flush_period_in_ms = 999000000 AND bloom_filter_fp_chance = 1
  AND caching = {'keys': 'NONE', 'rows_per_partition': '10'} AND speculative_retry = '50ms'
  AND additional_write_policy = 'NONE' AND read_repair = 'NONE' AND crc_check_chance = 0.5 AND min_index_interval = 64
  AND max_index_interval = 512 AND memtable = 'trie' AND allow_auto_snapshot = false AND incremental_backups = false
  AND extensions = {'mine': 0x00ff} AND id = '5a1c395e-b41f-11e5-9f22-ba0be0483c18'
  AND CUSTOM_PROPERTIES = {'ttl': {'status': 'enabled'}, 'capacity_mode': {'throughput_mode': 'PAY_PER_REQUEST'}};

CREATE TABLE series (sensor text, at timestamp, n bigint, temp double, exact double, state text, note text,
  PRIMARY KEY (sensor, at)) WITH CLUSTERING ORDER BY (at DESC)
  AND compression = {'class': 'LZ4Compressor', 'chunk_length_in_kb': 1}
  AND compaction = {'class': 'SizeTieredCompactionStrategy', 'enabled': false};

CREATE TABLE orders (id int, line int, item text, tags set<text>, PRIMARY KEY (id, line)) WITH cdc = true;
CREATE TABLE inbox (id int PRIMARY KEY, body text);
CREATE TABLE truncated (id int PRIMARY KEY, v text);
CREATE TABLE recreated (id int PRIMARY KEY, v text);
CREATE TABLE dropped (id int PRIMARY KEY, v text);

CREATE KEYSPACE unlogged_data WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1} AND durable_writes = false;
CREATE TABLE unlogged_data.t (id int PRIMARY KEY, v text);

CREATE KEYSPACE layouts WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
USE layouts;
CREATE TABLE stcs_zstd (id int PRIMARY KEY, body text) WITH compression = {'class': 'ZstdCompressor', 'compression_level': 7};
CREATE TABLE lcs_snappy (id int PRIMARY KEY, body text) WITH compression = {'class': 'SnappyCompressor'}
  AND compaction = {'class': 'LeveledCompactionStrategy', 'sstable_size_in_mb': 1};
CREATE TABLE twcs_deflate (id int PRIMARY KEY, body text) WITH compression = {'class': 'DeflateCompressor'}
  AND compaction = {'class': 'TimeWindowCompactionStrategy', 'compaction_window_unit': 'HOURS'};
CREATE TABLE ucs_lz4 (id int PRIMARY KEY, body text) WITH compression = {'class': 'LZ4Compressor', 'lz4_compressor_type': 'high'}
  AND compaction = {'class': 'UnifiedCompactionStrategy', 'scaling_parameters': 'L4'};
CREATE TABLE own (id int PRIMARY KEY, body text) WITH compression = {'class': 'OwnCompressor', 'like': 'SnappyCompressor'}
  AND compaction = {'class': 'OwnStrategy'};
CREATE TABLE noop (id int PRIMARY KEY, body text) WITH compression = {'class': 'NoopCompressor'};
CREATE TABLE disabled (id int PRIMARY KEY, body text) WITH compression = {'enabled': false};
CREATE TABLE not_worth_it (id int PRIMARY KEY, body text) WITH compression = {'class': 'LZ4Compressor', 'min_compress_ratio': 1000};
