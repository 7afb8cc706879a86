package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql"
)

// The protocol's error codes, besides those of package cql.
const (
	codeServer      cql.Code = 0x0000
	codeProtocol    cql.Code = 0x000A // drivers close the connection, so it is never for a bad statement
	codeCredentials cql.Code = 0x0100
	codeOverloaded  cql.Code = 0x1001
	codeUnprepared  cql.Code = 0x2500
)

// refusal is the body of an ERROR frame.
type refusal struct {
	code    cql.Code
	message string
	extra   []string // the fields that the code requires
}

func (r *refusal) Error() string { return r.message }

func refuse(code cql.Code, format string, args ...any) *refusal {
	return &refusal{code: code, message: fmt.Sprintf(format, args...)}
}

// explain returns what a client is told of an error. It logs those that are not the client's doing.
func (s *server) explain(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if e, ok := errors.AsType[*cql.Error](err); ok {
		r := refuse(e.Code, "%s", strings.TrimPrefix(e.Error(), e.Code.Error()+": ")) // drivers name the class
		if e.Code == cql.ErrAlreadyExists {
			r.extra = []string{e.Keyspace, e.Table}
		}
		return r
	}
	switch {
	case errors.Is(err, ebb.ErrReadOnly):
		return refuse(cql.ErrUnauthorized, "%v", err)
	case errors.Is(err, ebb.ErrStalled):
		return refuse(codeOverloaded, "%v", err)
	case !errors.Is(err, context.Canceled):
		s.Logger.Error("a request failed", "error", err)
	}
	return refuse(codeServer, "%v", err)
}

func (e *encoder) refusal(r *refusal) {
	e.begin(opError)
	e.int(int(r.code))
	e.string(strings.ToValidUTF8(r.message, "\uFFFD")) // it may quote the client
	for _, field := range r.extra {
		e.string(field)
	}
}
