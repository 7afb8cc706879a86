package server

import (
	"time"

	"github.com/ebbdb/ebb/cql/internal/memory"
)

// The default and the least Config.MemoryBudget.
const (
	defaultBudget = 1 << 30
	leastBudget   = 64 << 20
)

// These are in bytes.
const (
	socketBuffer  = 16 << 10  // for each direction of a connection
	spareFrames   = 8 << 10   // of requests, that a connection can hold whatever others do
	frameOverhead = 256       // of a request that is queued, besides its body
	runOverhead   = 16 << 10  // of one that runs: its stack, and the first buffer of its reply
	firstShare    = 32 << 10  // that a request starts with
	smallRequest  = 1 << 20   // the most that a request takes from the small pool
	firstRowLimit = 64 << 10  // the largest row that a request first has room for
	maxUnsent     = 512 << 10 // of replies, above which a connection starts no more requests
)

// limits bound what clients can take.
type limits struct {
	connections   int
	loginFrame    int // bytes in a request before the connection is ready
	frame         int // bytes in any other
	inFlight      int // unanswered requests on a connection
	inFlightBytes int // their bodies
	running       int // those of them that run at once
	reply         int // bytes in a reply
	prepared      int // statements
	preparedBytes int // their text, syntax trees and plans

	framePool, smallPool, largePool int // bytes in the pools of the budget
	largeQuota                      int // bytes of the large pool that one connection's requests share
	statement                       int // bytes for one request
	row                             int // bytes for one row, as the engine counts them

	stall    time.Duration // to log in, to finish a frame, or to take a reply
	patience time.Duration // between two looks for stalled clients
	grace    time.Duration // for requests to finish when the server stops, or their client stops sending
	probe    time.Duration // between two checks that a client which has stopped sending is still there
}

// limitsFor divides a memory budget.
func limitsFor(budget int) limits {
	// Half is left for garbage, since Go's collector lets the heap grow to twice what is live.
	sixteenth := budget / 2 / 16
	l := limits{
		connections:   min(1024, sixteenth/(2*socketBuffer)),
		preparedBytes: 2 * sixteenth,
		smallPool:     2 * sixteenth,
		largePool:     9 * sixteenth,
		largeQuota:    3 * sixteenth,

		loginFrame:    64 << 10,
		inFlight:      4096,
		inFlightBytes: 32 << 20,
		running:       128,
		prepared:      10_000,
		stall:         30 * time.Second,
		patience:      time.Second,
		grace:         10 * time.Second,
		probe:         100 * time.Millisecond,
	}
	l.framePool = 2*sixteenth - l.connections*spareFrames
	l.frame = min(16<<20, l.framePool-frameOverhead)
	l.statement = min(memory.StatementLimit, l.largePool)
	l.reply = min(32<<20, l.statement/8)
	l.row = (l.statement - l.reply) / memory.RowRoom(2) * 2
	return l
}
