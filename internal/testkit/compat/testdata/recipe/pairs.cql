CREATE KEYSPACE kv WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
CREATE TABLE kv.pairs (bucket text, key text, value text, label text STATIC, PRIMARY KEY (bucket, key))
  WITH compaction = {'class': 'SplitStrategy'} AND compression = {'chunk_length_in_kb': 1};
UPDATE kv.pairs SET label = 'split' WHERE bucket = 'all'
