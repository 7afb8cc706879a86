package server

import (
	"errors"
	"testing"
)

// FuzzFrame checks that any frame is refused as malformed, or decodes to no more than it holds.
func FuzzFrame(f *testing.F) {
	values := func(e *encoder) { e.short(3); e.bytes([]byte{1}); e.int(nullLength); e.int(unsetLength) }
	serialAndTimestamp := func(e *encoder) { e.short(8); e.int(0); e.int(1) }
	for _, seed := range [][]byte{
		optionsFrame, startupFrame, queryFrame("USE ks"), prepareFrame("SELECT"), executeFrame("id"),
		frame(opAuthResponse, func(e *encoder) { e.bytes([]byte("\x00a\x00b")) }),
		frame(opRegister, func(e *encoder) { e.strings(schemaEvent) }),
		frame(opExecute, func(e *encoder) {
			e.string("id")
			e.flags(hasValues | hasPageSize | hasPagingState | hasSerial | hasTimestamp)
			values(e)
			e.int(100)
			e.bytes([]byte("state"))
			serialAndTimestamp(e)
		}),
		frame(opBatch, func(e *encoder) {
			e.buf = append(e.buf, 0, 0, 1, 1) // logged, one entry, prepared
			e.string("id")
			values(e)
			e.flags(hasSerial | hasTimestamp)
			serialAndTimestamp(e)
		}),
	} {
		if _, err := decodeRequest(parseHeader(seed), seed[headerSize:], nil); err != nil {
			f.Fatalf("seed %q: %v", seed, err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		if len(frame) < headerSize {
			return
		}
		body := frame[headerSize:]
		r, err := decodeRequest(parseHeader(frame), body, nil)
		if err != nil {
			if refused, ok := errors.AsType[*refusal](err); !ok || refused.code != codeProtocol {
				t.Fatalf("got %v, want a protocol error", err)
			}
			return
		}
		size := len(r.token)
		for _, c := range append(r.batch, r.call) {
			p := c.params
			if p.Names != nil && len(p.Names) != len(p.Values) || len(p.Unset) > len(p.Values) {
				t.Fatalf("the values do not line up: %+v", p)
			}
			size += len(c.statement) + len(p.PagingState)
			for _, v := range p.Values {
				size += 4 + len(v)
			}
		}
		if size > len(body) {
			t.Fatalf("%d bytes came out of %d", size, len(body))
		}
	})
}
