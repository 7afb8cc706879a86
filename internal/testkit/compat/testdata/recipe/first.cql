-- The oldest SSTables.
USE app;

INSERT INTO scalars (id, c_ascii, c_bigint, c_blob, c_boolean, c_date, c_decimal, c_double, c_duration, c_float, c_inet, c_int,
  c_smallint, c_text, c_time, c_timestamp, c_timeuuid, c_tinyint, c_uuid, c_varint)
  VALUES (1, 'a', -9223372036854775808, 0x00ff, false, '1969-07-20', -12.50, -Infinity, -1y2mo3d4h, -1.5, '127.0.0.1', -2147483648,
  -32768, 'é水🌊', '00:00:00', '1969-12-31 23:59:59.999', 50554d6e-29bb-11e5-b345-feff819cdc9f, -128,
  00000000-0000-4000-8000-000000000000, -123456789012345678901234567890);
INSERT INTO scalars (id, c_ascii, c_bigint, c_blob, c_boolean, c_date, c_decimal, c_double, c_duration, c_float, c_inet, c_int,
  c_smallint, c_text, c_time, c_timestamp, c_timeuuid, c_tinyint, c_uuid, c_varint)
  VALUES (2, 'z', 9223372036854775807, 0xcafe, true, '2200-01-01', 1e30, NaN, 5ns, 3.25, '2001:db8::1', 2147483647,
  32767, 'it''s', '23:59:59.999999999', '2110-02-03 04:05:06.789', ffffffff-ffff-1fff-bfff-ffffffffffff, 127,
  ffffffff-ffff-4fff-bfff-ffffffffffff, 255);
INSERT INTO scalars (id, c_text, c_blob, c_int) VALUES (3, '', 0x, blobAsInt(0x)) USING TIMESTAMP -5;

INSERT INTO ascending (p, q, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, r, s, t, u, v, w, x, y)
  VALUES (1, 'one', 'a', -1, 0x00ff00, false, '1969-07-20', -12.5, -0.25, -1.5, '127.0.0.1', -70000, -300, 'é', '01:02:03',
  '1969-12-31 23:59:59.999', 50554d6e-29bb-11e5-b345-feff819cdc9f, -1, 50554d6e-29bb-11e5-b345-feff819cdc9f,
  -123456789012345678901234567890, [2, 1], {'a', 'b'}, {1: 'x'}, (1, null), {x: 1, y: -1});
INSERT INTO descending (p, q, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, r, s, t, u, v, w, x, y)
  VALUES (1, 'one', 'a', -1, 0x00ff00, false, '1969-07-20', -12.5, -0.25, -1.5, '127.0.0.1', -70000, -300, 'é', '01:02:03',
  '1969-12-31 23:59:59.999', 50554d6e-29bb-11e5-b345-feff819cdc9f, -1, 50554d6e-29bb-11e5-b345-feff819cdc9f,
  -123456789012345678901234567890, [2, 1], {'a', 'b'}, {1: 'x'}, (1, null), {x: 1, y: -1});
INSERT INTO ascending (p, q, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, r, s, t, u, v, w, x, y)
  VALUES (1, 'one', 'a', 9223372036854775807, 0x, true, '2200-01-01', 0.001, Infinity, 3.25, '2001:db8::1', 0, 300, '', '23:59:59.999999999',
  '2110-02-03 04:05:06.789', ffffffff-ffff-1fff-bfff-ffffffffffff, 127, ffffffff-ffff-4fff-bfff-ffffffffffff,
  255, [], {}, {}, (null, 'b'), {y: 2});
INSERT INTO descending (p, q, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, r, s, t, u, v, w, x, y)
  VALUES (1, 'one', 'a', 9223372036854775807, 0x, true, '2200-01-01', 0.001, Infinity, 3.25, '2001:db8::1', 0, 300, '', '23:59:59.999999999',
  '2110-02-03 04:05:06.789', ffffffff-ffff-1fff-bfff-ffffffffffff, 127, ffffffff-ffff-4fff-bfff-ffffffffffff,
  255, [], {}, {}, (null, 'b'), {y: 2});

INSERT INTO nested (id, l, s, m, u, f, t) VALUES (1, ['b', 'c'], {1, 2, 3}, {'a': [1], 'b': [2, 3]},
  {name: 'home', at: {x: 1, y: 2}, tags: {'warm'}}, {'origin': {x: 0, y: 0}}, (1, 'one', {1}));
INSERT INTO nested (id, l, s) VALUES (2, ['replaced'], {9});

BEGIN BATCH
  INSERT INTO deletions (p, a, b, v) VALUES ('ranges', 1, 1, 'v11');
  INSERT INTO deletions (p, a, b, v) VALUES ('ranges', 1, 2, 'v12');
  INSERT INTO deletions (p, a, b, v) VALUES ('ranges', 1, 3, 'v13');
  INSERT INTO deletions (p, a, b, v) VALUES ('ranges', 2, 1, 'v21');
  INSERT INTO deletions (p, a, b, v) VALUES ('ranges', 3, 1, 'v31');
  INSERT INTO deletions (p, a, b, v) VALUES ('ranges', 4, 1, 'v41');
  INSERT INTO deletions (p, a, b, v) VALUES ('ranges', 5, 1, 'v51');
  INSERT INTO deletions (p, a, b, v) VALUES ('ranges', 6, 1, 'v61');
APPLY BATCH;
BEGIN BATCH
  INSERT INTO deletions (p, a, b, v) VALUES ('rows', 1, 1, 'v11');
  INSERT INTO deletions (p, a, b, v) VALUES ('rows', 2, 1, 'v21');
  INSERT INTO deletions (p, a, b, v) VALUES ('rows', 3, 1, 'v31');
  INSERT INTO deletions (p, a, b, v) VALUES ('rows', 4, 1, 'v41');
APPLY BATCH;
BEGIN BATCH
  INSERT INTO deletions (p, a, b, v) VALUES ('flushed', 1, 1, 'v11');
APPLY BATCH;
BEGIN BATCH
  INSERT INTO deletions (p, a, b, v) VALUES ('logged', 1, 1, 'v11');
APPLY BATCH;
UPDATE deletions SET shared = 'static', labels = {'x', 'y'} WHERE p IN ('rows', 'flushed', 'only statics');

INSERT INTO expiring (id, a) VALUES (1, 'by default');
INSERT INTO expiring (id, a) VALUES (2, 'never') USING TTL 0;
INSERT INTO expiring (id, a) VALUES (3, 'past 2038') USING TTL 630720000;
INSERT INTO expiring (id, a, s) VALUES (4, 'purged', {1}) USING TTL 60;
UPDATE expiring USING TTL 100000 SET b = 'outlives its row', s = s + {2} WHERE id = 4;

UPDATE hits SET n = n + 5, total = total + 5 WHERE page = 'home' AND day = 1;
INSERT INTO people (id, a, b, c, d, e, f) VALUES (1, 'Alice', 'Alice', [1], 'Alice', 'Alice', 0x416c696365);
INSERT INTO altered (old_id, kept, gone, back) VALUES (1, 'kept', 'gone', [1, 2]);
INSERT INTO "Compact" (p, "Quoted ""é""", v) VALUES (1, 1, 'no marker');
INSERT INTO orders (id, line, item) VALUES (1, 1, 'acknowledged');
INSERT INTO inbox (id, body) VALUES (1, 'one');
INSERT INTO inbox (id, body) VALUES (2, 'two');
INSERT INTO truncated (id, v) VALUES (1, 'flushed');
INSERT INTO recreated (id, v) VALUES (1, 'flushed');
INSERT INTO dropped (id, v) VALUES (1, 'flushed');
INSERT INTO unlogged_data.t (id, v) VALUES (1, 'flushed');
FLUSH;
