-- An hour later: SSTables that change and hide what the first have.
USE app;

ALTER TYPE place ADD floor int;
UPDATE nested SET l = ['a'] + l, s = s - {2}, m['c'] = [4], u.floor = 3 WHERE id = 1;
UPDATE nested SET l = ['new'], s = null WHERE id = 2;

DELETE FROM deletions WHERE p = 'ranges' AND a = 1 AND b > 1 AND b <= 2;
DELETE FROM deletions WHERE p = 'ranges' AND a >= 3 AND a < 5;
DELETE FROM deletions WHERE p = 'ranges' AND a = 4;
DELETE FROM deletions WHERE p = 'rows' AND a = 1 AND b = 1;
DELETE v FROM deletions WHERE p = 'rows' AND a = 2 AND b = 1;
DELETE shared, labels['x'] FROM deletions WHERE p = 'rows';
DELETE FROM deletions WHERE p = 'flushed';
UPDATE deletions SET v = 'after' WHERE p = 'flushed' AND a = 9 AND b = 9;

-- This range crosses many chunks, and one row is written again within it.
DELETE FROM series WHERE sensor = 'roof' AND at >= '2027-01-01 00:08:20' AND at < '2027-01-01 00:11:40';
INSERT INTO series (sensor, at, n) VALUES ('roof', '2027-01-01 00:10:00', -600);

INSERT INTO expiring (id, a) VALUES (5, 'expired on disk') USING TTL 7200;
UPDATE hits SET n = n - 2, total = total - 2 WHERE page = 'home' AND day = 1;

INSERT INTO orders (id, line, item, tags) VALUES (2, 1, 'in a file', {'gift'}) USING TTL 500000;
TRUNCATE orders;
DELETE FROM orders WHERE id = 2 AND line > 5;
FLUSH;

ALTER TABLE layouts.stcs_zstd WITH compression = {'class': 'SnappyCompressor'};
