package commitlog

// Verify reads back all that has become durable since Open, headers included,
// and visits its records. The caller must release nothing meanwhile.
func (l *Log) Verify(visit Visitor) error {
	synced := l.Synced()
	for _, s := range l.ownSegments() {
		if s.number > synced.Segment() {
			break
		}
		if _, err := readHeader(l.fs, segmentPath(l.dir, s.number)); err != nil {
			return err
		}
	}
	_, err := l.Read(0, visit)
	return err
}
