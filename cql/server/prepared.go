package server

import (
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/ebbdb/ebb/cql"
)

// statements holds the prepared statements of all connections. It evicts by recency, not frequency,
// because drivers rely on a new id working at once.
type statements struct {
	session  *cql.Session // with no keyspace
	maxBytes int

	mu    sync.Mutex
	byID  *simplelru.LRU[string, *prepared]
	bytes int
}

type prepared struct {
	*cql.Statement
	told *cql.Metadata // what the client was told
}

func newStatements(session *cql.Session, limits limits) (s *statements, err error) {
	s = &statements{session: session, maxBytes: limits.preparedBytes}
	s.byID, err = simplelru.NewLRU(limits.prepared, func(_ string, p *prepared) { s.bytes -= len(p.Text()) })
	return s, err
}

// prepare returns the id of a statement, which depends only on its text and on the keyspace it needs.
func (s *statements) prepare(session *cql.Session, text string) (id string, m *cql.Metadata, err error) {
	// A statement that names its keyspace keeps its id after a USE, as the Python driver requires.
	keyspace := ""
	st, m, err := describe(s.session, text)
	if session.Keyspace() != "" && (err != nil || m.Table == "") {
		keyspace = session.Keyspace()
		st, m, err = describe(session, text)
	}
	if err != nil {
		return "", nil, err
	}
	sum := sha256.Sum256([]byte(keyspace + "\x00" + text))
	id = string(sum[:16])

	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID.Remove(id)
	s.byID.Add(id, &prepared{st, m})
	for s.bytes += len(text); s.bytes > s.maxBytes && s.byID.Len() > 1; {
		s.byID.RemoveOldest()
	}
	return id, m, nil
}

func describe(session *cql.Session, text string) (*cql.Statement, *cql.Metadata, error) {
	st, err := session.Prepare(text)
	if err != nil {
		return nil, nil, err
	}
	m, err := session.Metadata(st)
	return st, m, err
}

// find returns the statement with an id. One whose markers or columns have changed with the schema
// counts as unknown, which makes the client prepare it again and learn the new ones.
func (s *statements) find(id string) (*cql.Statement, error) {
	s.mu.Lock()
	p, ok := s.byID.Get(id)
	s.mu.Unlock()
	if ok {
		if m, err := s.session.Metadata(p.Statement); err == nil && sameShape(m, p.told) {
			return p.Statement, nil
		}
	}
	r := refuse(codeUnprepared, "no prepared statement has the id %.16x, or its table has changed", id)
	r.extra = []string{id}
	return nil, r
}

func sameShape(a, b *cql.Metadata) bool {
	same := func(a, b cql.Column) bool { return a.Name == b.Name && a.Type.Equal(b.Type) }
	return a == b || slices.EqualFunc(a.Markers, b.Markers, same) && slices.EqualFunc(a.Columns, b.Columns, same) &&
		slices.Equal(a.PartitionKey, b.PartitionKey)
}
