-- Another hour later: writes that stay in the commit log.
USE app;

INSERT INTO scalars (id, c_ascii, c_bigint, c_blob, c_boolean, c_date, c_decimal, c_double, c_duration, c_float, c_inet, c_int,
  c_smallint, c_text, c_time, c_timestamp, c_timeuuid, c_tinyint, c_uuid, c_varint)
  VALUES (4, 'log', 4, 0x04, true, '2004-04-04', 4.4, 4.5, 4d, 4.25, '::4', 4,
  4, 'log', '04:04:04', '2004-04-04 04:04:04', 50554d6e-29bb-11e5-b345-feff819cdc04, 4,
  00000000-0000-4000-8000-000000000004, 4);

INSERT INTO ascending (p, q, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, r, s, t, u, v, w, x, y)
  VALUES (1, 'one', 'a', 0, 0x01, true, '1970-01-01', 0, 0, 0, '0.0.0.0', blobAsInt(0x), 0, 'log', '00:00:00',
  0, 50554d6e-29bb-11e5-b345-feff819cdc04, 0, 00000000-0000-4000-8000-000000000004,
  0, [0], {''}, {0: ''}, (0, ''), {x: 0, y: 0});
INSERT INTO descending (p, q, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, r, s, t, u, v, w, x, y)
  VALUES (1, 'one', 'a', 0, 0x01, true, '1970-01-01', 0, 0, 0, '0.0.0.0', blobAsInt(0x), 0, 'log', '00:00:00',
  0, 50554d6e-29bb-11e5-b345-feff819cdc04, 0, 00000000-0000-4000-8000-000000000004,
  0, [0], {''}, {0: ''}, (0, ''), {x: 0, y: 0});

UPDATE nested SET l = l + ['d'], s = s + {4}, u.name = null WHERE id = 1;
DELETE m['a'] FROM nested WHERE id = 1;

BEGIN BATCH
  DELETE FROM deletions WHERE p = 'ranges' AND a > 5;
  DELETE FROM deletions WHERE p = 'rows' AND a = 3 AND b = 1;
  DELETE FROM deletions WHERE p = 'logged';
  UPDATE deletions SET shared = 'logged' WHERE p = 'only statics';
  INSERT INTO orders (id, line, item) VALUES (3, 1, 'in the log');
APPLY BATCH;
DELETE FROM deletions USING TIMESTAMP 1 WHERE p = 'rows' AND a = 4 AND b = 1;

INSERT INTO expiring (id, a) VALUES (6, 'logged') USING TTL 90000 AND TIMESTAMP 6;
UPDATE hits SET n = n + 10, total = total + 10 WHERE page = 'home' AND day = 2;
UPDATE people SET d = 'Alicia' WHERE id = 1 IF d = 'Alice';

INSERT INTO altered (old_id, kept, gone, back) VALUES (2, 'kept', 'gone', [3]);
ALTER TABLE altered DROP (gone, back);
ALTER TABLE altered ADD (back list<int>, added text);
ALTER TABLE altered RENAME old_id TO id;
INSERT INTO altered (id, back, added) VALUES (3, [4], 'added');

INSERT INTO truncated (id, v) VALUES (2, 'logged');
TRUNCATE truncated;
INSERT INTO truncated (id, v) VALUES (3, 'after') USING TIMESTAMP 3;

INSERT INTO recreated (id, v) VALUES (2, 'logged');
DROP TABLE recreated;
CREATE TABLE recreated (id int PRIMARY KEY, v text);
INSERT INTO recreated (id, v) VALUES (3, 'after');

INSERT INTO dropped (id, v) VALUES (2, 'logged');
DROP TABLE dropped;

INSERT INTO unlogged_data.t (id, v) VALUES (2, 'lost in the power cut');
